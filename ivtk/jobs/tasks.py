"""A job array as one script for each task. A task records its own completion."""

import hashlib
import os
import re
import shlex
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ivtk import parallel
from ivtk.errors import IvtkError

# Only a whole argument of these forms is shell syntax. Any other argument stays text.
_OPERATORS = {"|", "||", "&&", ";", "<", ">", ">>", "2>", "2>>", "2>&1"}
_RANGE = re.compile(r"([A-Za-z_]\w*)=([0-9]{1,7})(?::([0-9]{1,7}))?")
_MOST_TASKS = 100_000
_TAIL_BYTES = 4096

_SCRIPT = """\
#!/usr/bin/env bash
cd {folder} || exit
exec >{log} 2>&1 </dev/null
export {environment}
printf '# %s\\n' {title} "started on $HOSTNAME at $(date)"
record() {{ echo "$1 {digest}" >{record}.part && mv {record}.part {record}; exit "$1"; }}
trap 'record 143' TERM
(set -o pipefail; {command})
record $?
"""


@dataclass(frozen=True)
class Resources:
    """What each task asks for. None leaves it to the launcher."""

    mem: str | None = None
    num_threads: int | None = None
    max_jobs_run: int | None = None
    time: str | None = None
    partition: str | None = None
    account: str | None = None


@dataclass(frozen=True)
class Task:
    number: int
    command: str
    log: Path
    stem: Path  # of its script, its record and the launcher's own messages

    @property
    def script(self) -> Path:
        return Path(f"{self.stem}.sh")

    @property
    def record(self) -> Path:
        return Path(f"{self.stem}.status")

    @property
    def launcher_log(self) -> Path:
        return Path(f"{self.stem}.out")

    @property
    def digest(self) -> str:
        return _digest(self.command)

    def status(self) -> int | None:
        """The exit status that this very command recorded, if it got that far."""
        fields = self.record.read_text().split() if self.record.exists() else []
        return int(fields[0]) if fields[1:] == [self.digest] else None

    def prepare(self, threads: int) -> None:
        for folder in (self.log.parent, self.stem.parent):
            folder.mkdir(parents=True, exist_ok=True)
        for old in (self.record, self.launcher_log, self.log, self.script):
            old.unlink(missing_ok=True)
        # Grid Engine and PBS do not pass the environment on.
        environment = parallel.thread_environment(threads) | {"PATH": os.environ["PATH"]}
        self.script.write_text(
            _SCRIPT.format(
                folder=shlex.quote(os.getcwd()),
                log=shlex.quote(str(self.log)),
                environment=shlex.join(f"{name}={value}" for name, value in environment.items()),
                title=shlex.quote(self.command),
                digest=self.digest,
                record=shlex.quote(str(self.record)),
                command=self.command,
            )
        )

    def outcome(self, launcher_status: int | None = None) -> str:
        status = self.status()
        if status is None and launcher_status is not None and launcher_status < 0:
            status = 128 - launcher_status
        if status is None:
            return "left no completion record, so it was cancelled, killed or never started"
        if status - 128 in set(signal.Signals):
            return f"was killed by signal {status - 128} ({signal.Signals(status - 128).name})"
        return f"failed with exit code {status}"

    def log_tail(self, lines: int = 8) -> list[str]:
        tail: list[str] = []
        for path in (self.log, self.launcher_log):
            if path.exists():
                with path.open("rb") as stream:
                    stream.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
                    text = stream.read().decode(errors="replace")
                tail += [line for line in text.splitlines() if not line.startswith("#")][-lines:]
        return tail


@dataclass(frozen=True)
class JobArray:
    name: str  # safe in any shell, and the same on a rerun
    folder: Path
    tasks: list[Task]

    @classmethod
    def parse(cls, words: Sequence[str]) -> "JobArray":
        """Kaldi's convention: `[JOB=1:N] log command...`, with JOB replaced throughout."""
        span = _RANGE.fullmatch(words[0])
        log, *command = words[1:] or [""] if span else words
        first, last = (int(span[2]), int(span[3] or span[2])) if span else (1, 1)
        if not command or not 0 <= last - first < _MOST_TASKS:
            raise IvtkError(f"expected [JOB=1:N] LOG COMMAND..., with 1 to {_MOST_TASKS} tasks")
        if span and last > first and span[1] not in log:
            raise IvtkError(f"the tasks would share the log {log}; put {span[1]} in its name")

        def for_task(word: str, number: int) -> str:
            return word.replace(span[1], str(number)) if span else word

        label = re.sub(r"[^A-Za-z0-9_]+", "-", Path(for_task(log, 0)).stem.removesuffix(".0"))
        name = f"ivtk-{label[:40].lower()}-{_digest(os.path.abspath(log))[:10]}"
        folder = Path(os.path.abspath(for_task(log, first))).parent / "q"
        tasks = []
        for number in range(first, last + 1):
            parts = (for_task(word, number) for word in command)
            line = " ".join(part if part in _OPERATORS else shlex.quote(part) for part in parts)
            path = Path(os.path.abspath(for_task(log, number)))
            tasks.append(Task(number, line, path, folder / f"{name}.{number}"))
        return cls(name, folder, tasks)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]

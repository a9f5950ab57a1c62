"""Outputs that take their final names together, and only when all of them are complete."""

import fcntl
import os
import stat
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import BinaryIO, Self, cast

from ivtk.errors import IvtkError
from ivtk.io.specifiers import is_specifier, parse_wspecifier
from ivtk.io.streams import describe_exit, split_offset, start_shell

_DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
# Room for a typical record, so that piped programs overlap. Linux allows a user 64 MiB in all.
_PIPE_BYTES = 1 << 19


class Output:
    """A stream that is written through: a device, a FIFO or standard output."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self.name = name
        self.stream = stream
        self.size = 0
        # Sent on failure, so that the next program of a pipeline fails too.
        self.failure_mark = b""

    def write(self, data: bytes | memoryview) -> int:
        try:
            written = self.stream.write(data)
        except OSError as error:
            raise self._explain(error) from None
        self.size += written
        return written

    def write_text(self, text: str) -> None:
        self.write(text.encode())

    def flush(self) -> None:
        try:
            self.stream.flush()
        except OSError as error:
            raise self._explain(error) from None

    def finish(self) -> None:
        """Do everything that can still fail, short of taking the final name."""
        self.flush()

    def publish(self) -> None:
        self.stream.close()

    def abandon(self) -> None:
        with suppress(OSError, ValueError), self.stream:
            if self.size:
                self.stream.write(self.failure_mark)

    def _explain(self, error: OSError) -> Exception:
        if isinstance(error, BrokenPipeError):
            return error
        return _cannot_write(self.name, error)


class _PipeOutput(Output):
    def __init__(self, name: str) -> None:
        self._command = name.lstrip()[1:].strip()
        self._process = start_shell(self._command, stdin=subprocess.PIPE)
        super().__init__(name, _widened(cast(BinaryIO, self._process.stdin)))

    def finish(self) -> None:
        self.flush()
        self.stream.close()
        if self._process.wait() != 0:
            raise self._explain(BrokenPipeError())

    def abandon(self) -> None:
        super().abandon()
        self._process.wait()

    def _explain(self, error: OSError) -> Exception:
        return IvtkError(
            f"the command '{self._command}' {describe_exit(self._process.wait())} "
            "and the output is incomplete; run it alone to see why"
        )


class FileOutput(Output):
    """A regular file, built under one fixed hidden name so that killed runs leave no pile."""

    def __init__(self, name: str) -> None:
        self.path = os.path.realpath(name)
        folder, base = os.path.split(self.path)
        self._partial = os.path.join(folder, f".{base[-200:]}.partial")
        descriptor = os.open(self._partial, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        if not _owns(descriptor, self._partial):
            os.close(descriptor)
            raise IvtkError(f"{name} is already being written; wait, or choose another name")
        os.ftruncate(descriptor, 0)
        with suppress(FileNotFoundError):
            os.fchmod(descriptor, stat.S_IMODE(os.stat(self.path).st_mode) | stat.S_IWUSR)
        super().__init__(name, open(descriptor, "wb", buffering=1 << 18))  # noqa: SIM115

    def publish(self) -> None:
        os.replace(self._partial, self.path)
        self.stream.close()

    def abandon(self) -> None:
        if not self.stream.closed:
            with suppress(OSError), self.stream:
                os.unlink(self._partial)


class Outputs:
    """The outputs of one run. They are published in the order opened, or not at all."""

    def __init__(self) -> None:
        self._outputs: list[Output] = []
        self._outdated: list[str] = []
        self._hooks: list[Callable[[], None]] = []

    def log(self, message: str) -> None:
        print(message, file=sys.stderr)

    def before_publishing(self, hook: Callable[[], None]) -> None:
        self._hooks.append(hook)

    def open(self, name: str) -> Output:
        """Open what Kaldi calls a wxfilename: a file, `-` or `| command`."""
        try:
            self._outputs.append(_open(name))
        except OSError as error:
            raise _cannot_write(name, error) from None
        return self._outputs[-1]

    def remove_first(self, path: str) -> None:
        """Remove a file that the new outputs would falsify, just before they appear."""
        self._outdated.append(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if error is None:
                self._publish()
        finally:
            for output in self._outputs:
                output.abandon()

    def _publish(self) -> None:
        for output in self._outputs:
            output.finish()
        for hook in self._hooks:
            hook()
        for path in self._outdated:
            with suppress(FileNotFoundError):
                os.unlink(path)
        while self._outputs:
            self._outputs[0].publish()
            del self._outputs[0]


def write_text_file(name: str, text: str) -> None:
    """Write one small file whole, or not at all."""
    with Outputs() as outputs:
        outputs.open(name).write_text(text)


def _open(name: str) -> Output:
    if is_specifier(name):  # Kaldi's habit for lists, as in ark,t:utt2dur
        specifier = parse_wspecifier(name)
        if specifier.archive is None or specifier.script is not None:
            raise IvtkError(f"{name}: this output is one plain file; give just its name")
        name = specifier.archive
    if not name.strip() or (split_offset(name)[1] is not None and name.lstrip()[0] != "|"):
        raise IvtkError(f"cannot write '{name}'; give a file name, without an offset")
    if name == "-":
        if sys.stdout is None:
            raise IvtkError("standard output is closed; name a file")
        stream = open(sys.stdout.fileno(), "wb", buffering=1 << 16, closefd=False)  # noqa: SIM115
        return Output("standard output", _widened(stream))
    if name.lstrip().startswith("|"):
        return _PipeOutput(name)
    if name.startswith(_DESCRIPTOR_PATHS) or (os.path.exists(name) and not os.path.isfile(name)):
        return Output(name, open(name, "ab"))
    return FileOutput(name)


def _widened(stream: BinaryIO) -> BinaryIO:
    if sys.platform == "linux":
        with suppress(OSError):  # it is no pipe, or the user's allowance is spent
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return stream


def _owns(descriptor: int, path: str) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some cluster file systems have no locks
        return True
    # The previous holder may have renamed this very file just before unlocking it.
    return os.path.exists(path) and os.path.samestat(os.fstat(descriptor), os.stat(path))


def _cannot_write(name: str, error: OSError) -> IvtkError:
    return IvtkError(
        f"cannot write {name}: {error.strerror}; check that the folder exists and has room"
    )

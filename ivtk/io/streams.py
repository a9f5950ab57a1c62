"""Opening what Kaldi calls an rxfilename: a file, `file:offset`, `-` or `command |`."""

import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import Any, cast

from ivtk import limits
from ivtk.errors import IvtkError

_OFFSET = re.compile(r"(.+):([0-9]{1,18})", re.DOTALL)
_READ_STEP = 32 << 20


def display_name(name: str) -> str:
    return "standard input" if name == "-" else name


def is_pipe(name: str) -> bool:
    return name.rstrip().endswith("|")


def split_offset(name: str) -> tuple[str, int | None]:
    match = _OFFSET.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, None)


def start_shell(command: str, **streams: Any) -> "subprocess.Popen[bytes]":
    # Without pipefail, `false | cat |` would pass for a complete, empty table.
    return subprocess.Popen(["bash", "-o", "pipefail", "-c", command], **streams)


def describe_exit(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def open_file(path: str) -> BufferedReader:
    try:
        return open(path, "rb")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise IvtkError(f"cannot read {path}: {cause}; check the path") from None


@contextmanager
def open_input(name: str) -> Iterator[BufferedReader]:
    """A binary stream. Leaving the block normally checks that a pipe's command succeeded."""
    if name == "-":
        yield cast(BufferedReader, sys.stdin.buffer)
    elif is_pipe(name):
        with _open_pipe(name.rstrip()[:-1].strip()) as stream:
            yield stream
    else:
        path, offset = split_offset(name)
        with open_file(path) as stream:
            if offset:
                stream.seek(offset)
            yield stream


@contextmanager
def _open_pipe(command: str) -> Iterator[BufferedReader]:
    process = start_shell(command, stdout=subprocess.PIPE)
    stream = cast(BufferedReader, process.stdout)
    try:
        yield stream
        while stream.read(1 << 16):
            pass
        process.wait()
    except IvtkError:
        # A failed producer explains bad data better than the parser can.
        stream.close()
        if _status_within(process, seconds=1) in (None, 0, -signal.SIGPIPE, 128 + signal.SIGPIPE):
            raise
    finally:
        stream.close()
        if process.poll() is None:
            process.terminate()
            process.wait()
    if process.returncode != 0:
        raise IvtkError(
            f"the command '{command}' {describe_exit(process.returncode)}; run it alone to see why"
        )


def _status_within(process: "subprocess.Popen[bytes]", seconds: float) -> int | None:
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None


def check_claim(size: int) -> None:
    if size > limits.RECORD_BYTES:
        raise IvtkError(
            f"the header claims {size} bytes, past the limit of {limits.RECORD_BYTES} a record; "
            "the file is damaged, or the record must be split"
        )


def cut_short() -> IvtkError:
    return IvtkError("the record is cut short; rerun the command that wrote it")


def read_exactly(stream: BufferedReader, size: int) -> bytes:
    """`size` bytes, with memory that grows with the data found and not with the size claimed."""
    check_claim(size)
    pieces = []
    while size:
        pieces.append(stream.read(min(size, _READ_STEP)))
        if not pieces[-1]:
            raise cut_short()
        size -= len(pieces[-1])
    return b"".join(pieces)

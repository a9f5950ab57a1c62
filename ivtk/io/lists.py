"""Text lists: utt2spk, spk2utt, utt2dur, scp files and their kind."""

import math
from collections.abc import Iterable, Iterator, Mapping
from io import BufferedReader

import numpy as np

from ivtk import limits
from ivtk.errors import IvtkError, located
from ivtk.io.records import check_key
from ivtk.io.specifiers import is_specifier, parse_rspecifier
from ivtk.io.streams import display_name, open_input

_BLOCK_BYTES = 8 << 20


def list_source(name: str) -> str:
    """A list is given as `FILE` or as `ark:FILE`."""
    if not is_specifier(name):
        return name
    specifier = parse_rspecifier(name)
    if specifier.is_script:
        raise IvtkError(f"{name}: a list is read as FILE or ark:FILE, not through scp:")
    return specifier.source


def text_blocks(stream: BufferedReader, name: str) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines of valid UTF-8, each with the number of lines before it.

    Lines end in \\n, and have no byte-order marks.
    """
    lines_before = 0
    while block := stream.read(_BLOCK_BYTES):
        unfinished = len(block) - block.rfind(b"\n") - 1
        rest = stream.readline(limits.LINE_BYTES + 1 - unfinished) if unfinished else b""
        if unfinished + len(rest) > limits.LINE_BYTES:
            raise located(f"a line passes {limits.LINE_BYTES} bytes; check the file", name)
        block += rest
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            block = block if block.isascii() else block.decode().replace("\ufeff", "").encode()
            bad_at = block.find(b"\0")
        except UnicodeDecodeError as error:
            bad_at = error.start
        if bad_at >= 0:
            line = lines_before + block.count(b"\n", 0, bad_at) + 1
            raise located(f"line {line} is not UTF-8 text; save the file as UTF-8 text", name)
        yield lines_before, block
        lines_before += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def read_text(source: str) -> str:
    with open_input(source) as stream:
        return "".join(block.decode() for _, block in text_blocks(stream, display_name(source)))


def read_lines(source: str) -> Iterator[tuple[int, str]]:
    """The numbered, stripped lines of a file or stream, without the blank ones."""
    with open_input(source) as stream:
        for before, block in text_blocks(stream, display_name(source)):
            for number, line in enumerate(block.decode().split("\n"), before + 1):
                if line := line.strip():
                    yield number, line


def read_entries(source: str, allow_empty: bool = False) -> Iterator[tuple[str, str]]:
    """Each line's key and the rest of the line, as in an scp. Keys are unique."""
    name = display_name(source)
    seen: set[str] = set()
    for number, line in read_lines(source):
        key, *rest = line.split(maxsplit=1)
        try:
            check_key(key)
            if not (rest or allow_empty):
                raise IvtkError(
                    f"'{line[:60]}' has one field; separate the key from its value by a space"
                )
            if key in seen:
                raise IvtkError(f"the key {key} is listed twice; remove or rename one")
        except IvtkError as error:
            raise located(f"line {number}: {error}", name) from None
        seen.add(key)
        yield key, "".join(rest)


def read_ids(name: str) -> set[str]:
    """The first column of any list."""
    return {line.split(maxsplit=1)[0] for _, line in read_lines(list_source(name))}


def read_groups(name: str) -> dict[str, list[str]]:
    """A list of `key member member ...` lines, such as spk2utt."""
    groups = {key: rest.split() for key, rest in read_entries(list_source(name))}
    if not groups:
        raise located("the list is empty; check the command that wrote it", name)
    for key, members in groups.items():
        if len(members) > 1 and len(set(members)) < len(members):
            twice = next(m for i, m in enumerate(members) if m in members[:i])
            raise located(f"{twice} is listed twice; remove one", name, key)
    return groups


def read_map(name: str) -> dict[str, str]:
    """A list of `key value` lines, such as utt2spk."""
    values = dict(read_entries(list_source(name)))
    if not values:
        raise located("the list is empty; check the command that wrote it", name)
    for key, value in values.items():
        if " " in value or not value.isprintable():
            raise located(f"expected one value, not '{value[:60]}'; fix that line", name, key)
    return values


def read_numbers(name: str) -> dict[str, float]:
    """A list of `key number` lines, such as utt2dur."""
    numbers = {}
    for key, text in read_map(name).items():
        try:
            numbers[key] = float(text)
        except ValueError:
            numbers[key] = math.nan
        if not math.isfinite(numbers[key]):
            raise located(f"'{text}' is not a finite number; write it as in 12.5", name, key)
    return numbers


def format_map(values: Mapping[str, object]) -> str:
    """`key value` lines in the C locale's order, which Kaldi's scripts require."""
    return "".join(f"{key} {values[key]}\n" for key in sorted(values))


def format_groups(groups: Mapping[str, Iterable[str]]) -> str:
    return format_map({key: " ".join(sorted(members)) for key, members in groups.items()})


def invert(values: Mapping[str, str]) -> dict[str, list[str]]:
    """utt2spk to spk2utt."""
    groups: dict[str, list[str]] = {}
    for key in sorted(values):
        groups.setdefault(values[key], []).append(key)
    return groups

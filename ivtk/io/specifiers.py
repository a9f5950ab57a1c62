"""Kaldi's rspecifiers and wspecifiers."""

import re
from dataclasses import dataclass

from ivtk.errors import IvtkError

# Sortedness and buffering hints change nothing here, because tables are joined by key.
_READ_OPTIONS = {"ark", "scp", "t", "b", "p", "np", "s", "ns", "cs", "ncs", "o", "no", "bg"}
_WRITE_OPTIONS = {"ark", "scp", "t", "b", "f", "nf", "p"}
_SPECIFIER = re.compile(r"((?:[a-z]+,)*(?:ark|scp)(?:,[a-z]+)*):(.*)", re.DOTALL)


@dataclass(frozen=True)
class ReadSpecifier:
    source: str
    is_script: bool
    permissive: bool


@dataclass(frozen=True)
class WriteSpecifier:
    archive: str | None
    script: str | None
    text: bool
    flush: bool
    permissive: bool


def is_specifier(text: str) -> bool:
    return _SPECIFIER.fullmatch(text) is not None


def parse_rspecifier(text: str) -> ReadSpecifier:
    options, source = _split(text, _READ_OPTIONS)
    if "ark" in options and "scp" in options:
        raise IvtkError(f"{text}: a table is read from an ark or an scp, not both; name one")
    return ReadSpecifier(source, "scp" in options, "p" in options)


def parse_wspecifier(text: str) -> WriteSpecifier:
    options, rest = _split(text, _WRITE_OPTIONS)
    kinds = [option for option in options if option in ("ark", "scp")]
    names = rest.split(",", len(kinds) - 1)
    if len(names) < len(kinds) or not all(names):
        raise IvtkError(f"{text}: two file names are needed, as in ark,scp:feats.ark,feats.scp")
    files = dict(zip(kinds, names, strict=True))
    return WriteSpecifier(
        files.get("ark"), files.get("scp"), "t" in options, "f" in options, "p" in options
    )


def _split(text: str, allowed: set[str]) -> tuple[list[str], str]:
    match = _SPECIFIER.fullmatch(text)
    if match is None:
        kind = "scp" if text.endswith(".scp") else "ark"
        raise IvtkError(f"{text}: a table needs a specifier; write {kind}:{text}")
    options = match[1].split(",")
    for option in options:
        if option not in allowed or options.count(option) > 1:
            raise IvtkError(
                f"{text}: unknown or repeated option '{option}'; "
                f"choose from {', '.join(sorted(allowed))}"
            )
    if not match[2].strip():
        raise IvtkError(f"{text}: no file name follows the colon; give one, or - for a stream")
    return options, match[2].strip()

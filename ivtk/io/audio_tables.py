"""Tables of audio: wav.scp, archives of WAV records, and the segments that cut them."""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from ivtk.errors import IvtkError, blame, located, some_of
from ivtk.io.audio import Decoded, Encoded, read_encoded, read_record
from ivtk.io.lists import list_source, read_entries
from ivtk.io.specifiers import parse_rspecifier
from ivtk.io.streams import display_name, is_pipe, open_input, split_offset
from ivtk.io.tables import EntryReader, OnSkip, read_archive

# As in Kaldi's extract-segments.
_MOST_OVERSHOOT_SECONDS = 0.5
_CHANNELS = {"A": 0, "B": 1} | {str(number): number for number in range(64)}


class Segment(NamedTuple):
    key: str
    start: float = 0.0
    end: float = -1.0  # -1 is the end of the recording
    channel: int | None = None

    def times_within(self, seconds: float) -> tuple[float, float]:
        if self.start >= seconds or self.end > seconds + _MOST_OVERSHOOT_SECONDS:
            raise IvtkError(
                f"the segment from {self.start:g} to {self.end:g} s lies outside the recording "
                f"of {seconds:.3f} s; fix its times"
            )
        return self.start, seconds if self.end < 0 else min(self.end, seconds)

    def span(self, frames: int, rate: int) -> slice:
        if (self.start, self.end) == (0, -1):
            return slice(None)
        start, end = self.times_within(frames / rate)
        return slice(int(start * rate + 0.5), int(end * rate + 0.5))


def parse_segments(entries: Iterable[tuple[str, str]], name: str) -> dict[str, list[Segment]]:
    """`recording start end [channel]` by utterance, regrouped by recording."""
    recordings: dict[str, list[Segment]] = {}
    for key, rest in entries:
        try:
            recording, first, last, *side = rest.split()
            start, end = float(first), float(last)
            channel = _CHANNELS[" ".join(side).upper()] if side else None
        except (ValueError, KeyError):
            raise located(
                f"found '{rest[:60]}'; write `utterance recording start end [channel]`", name, key
            ) from None
        if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
            raise located(
                f"{first} to {last} is no span; give seconds with 0 <= start < end, or end -1",
                name,
                key,
            )
        recordings.setdefault(recording, []).append(Segment(key, start, end, channel))
    if not recordings:
        raise located("the list is empty; check the command that wrote it", name)
    return recordings


def read_segments(name: str) -> dict[str, list[Segment]]:
    return parse_segments(read_entries(list_source(name)), name)


class Recording(NamedTuple):
    """A recording that is yet to be decoded. A pipe is also yet to be run."""

    entry: str
    encoded: Encoded | None = None

    def decode(self) -> Decoded:
        """Safe to call on any thread."""
        encoded = self.encoded
        if encoded is None:
            with open_input(self.entry) as stream, blame(self.entry):
                encoded = read_encoded(stream)
        if not self.entry:
            return encoded.decode()
        with blame(self.entry):
            return encoded.decode()


def _check_listed(wanted: Iterable[str], found: Collection[str], name: str) -> None:
    if missing := [key for key in wanted if key not in found]:
        raise located(f"{some_of(missing)} missing, but used by the segments; fix either", name)


def audio_entries(source: str, wanted: Collection[str] | None) -> Iterable[tuple[str, str]]:
    """The lines of a wav.scp: all of them, or those of `wanted` in that order."""
    if wanted is None:
        return read_entries(source)
    entries = dict(read_entries(source))
    _check_listed(wanted, entries, display_name(source))
    return [(key, entries[key]) for key in wanted]


def read_recordings(
    rspecifier: str, wanted: Collection[str] | None = None, on_skip: OnSkip | None = None
) -> Iterator[tuple[str, Recording]]:
    """Each recording of a table, or each of `wanted`, once."""
    specifier = parse_rspecifier(rspecifier)
    name = display_name(specifier.source)
    if not specifier.is_script:
        found = set()
        for key, encoded in read_archive(specifier, read_record, on_skip):
            if wanted is None or key in wanted:
                found.add(key)
                yield key, Recording("", encoded)
        _check_listed(wanted or (), found, name)
        return
    with closing(EntryReader(read_record)) as archives:
        for key, entry in audio_entries(specifier.source, wanted):
            try:
                if is_pipe(entry):
                    recording = Recording(entry)
                elif split_offset(entry)[1] is not None:
                    recording = Recording(entry, archives.read(entry))
                else:
                    with open_input(entry) as stream, blame(entry):
                        recording = Recording(entry, read_encoded(stream))
            except IvtkError as error:
                if not (specifier.permissive and on_skip):
                    raise located(error, name, key) from None
                on_skip(key, str(error))
            else:
                yield key, recording

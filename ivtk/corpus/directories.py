"""Whole-directory operations on data directories."""

import os
import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from ivtk import parallel
from ivtk.arrays import rng_for
from ivtk.errors import IvtkError, blame, located
from ivtk.io.audio import audio_seconds
from ivtk.io.audio_tables import Segment, parse_segments
from ivtk.io.datadir import DataDir, keyed_by
from ivtk.io.streams import is_pipe, split_offset

_JOIN_COMMAND = ["ivtk", "join-audio"]
_DERIVED_FROM_AUDIO = {"feats.scp", "vad.scp", "cmvn.scp", "text", "utt2num_frames"}


def combine(parts: Mapping[str, DataDir]) -> tuple[DataDir, list[str]]:
    """The union of directories, by name, and the tables left out because some lack them."""
    dirs = list(parts.values())
    if any("segments" in data.tables for data in dirs):
        dirs = [with_segments(data) for data in dirs]
    shared = set.intersection(*(set(data.tables) for data in dirs))
    tables: dict[str, dict[str, str]] = {name: {} for name in sorted(shared)}
    for folder, data in zip(parts, dirs, strict=True):
        for name, table in tables.items():
            for key, value in data.tables[name].items():
                if table.setdefault(key, value) != value:
                    path = os.path.join(folder, name)
                    raise located("another directory gives it another value; rename one", path, key)
    return DataDir(tables), sorted({name for data in dirs for name in data.tables} - shared)


def complete_utterances(data: DataDir) -> list[str]:
    """The utterances that every table covers."""

    def covered(utterance: str) -> bool:
        if utterance not in data.tables.get("segments", data.utt2spk):
            return False
        ids = {
            "utterance": utterance,
            "recording": data.recording_of(utterance),
            "speaker": data.utt2spk[utterance],
        }
        return all(ids[str(keyed_by(name))] in table for name, table in data.tables.items())

    return [utterance for utterance in data.utt2spk if covered(utterance)]


def with_segments(data: DataDir) -> DataDir:
    whole = {utterance: f"{utterance} 0 -1" for utterance in data.utt2spk}
    return DataDir({"segments": whole} | data.tables)


def segments_of(data: DataDir) -> dict[str, list[Segment]]:
    return parse_segments(with_segments(data).tables["segments"].items(), "segments")


def entry_files(entry: str) -> list[str]:
    """The files that a wav.scp entry names."""
    if not is_pipe(entry):
        return [split_offset(entry)[0]]
    try:
        return [word for word in shlex.split(entry) if os.path.isfile(word)]
    except ValueError:
        return []


def joined_files(entry: str) -> list[str]:
    """The files of a session, if the entry only joins them; otherwise just the entry."""
    joined = entry.split()[:2] == _JOIN_COMMAND and entry.count("|") == 1
    return (entry_files(entry) if joined else None) or [entry]


def with_durations(data: DataDir) -> DataDir:
    """With an utt2dur, from the audio's headers unless the directory has one."""
    if "utt2dur" in data.tables:
        return data
    if "wav.scp" not in data.tables:
        raise IvtkError("there is no wav.scp; add one, or an utt2dur")
    segments = segments_of(data)

    def measure(recording: str) -> dict[str, str]:
        entry = data.tables["wav.scp"][recording]
        with blame("wav.scp", recording):
            seconds = sum(audio_seconds(piece) for piece in joined_files(entry))
            spans = {segment.key: segment.times_within(seconds) for segment in segments[recording]}
        return {key: f"{end - start:.3f}" for key, (start, end) in spans.items()}

    # A WAV header is read sooner than a thread can be handed the job.
    quick = all(entry.lower().endswith(".wav") for entry in data.tables["wav.scp"].values())
    measured = map(measure, segments) if quick else parallel.ordered_map(measure, segments)
    return DataDir(data.tables | {"utt2dur": {k: v for part in measured for k, v in part.items()}})


def durations_of(data: DataDir) -> dict[str, float]:
    try:
        return {key: float(text) for key, text in with_durations(data).tables["utt2dur"].items()}
    except IvtkError:
        raise
    except ValueError as error:
        raise IvtkError(f"utt2dur: {error}; write seconds as in 12.5") from None


def anchored(data: DataDir) -> DataDir:
    """With audio that can be read from any folder, and no tables computed from it."""
    here = os.getcwd()
    entries = {
        key: f"cd {shlex.quote(here)} && {entry}" if is_pipe(entry) else os.path.join(here, entry)
        for key, entry in data.tables["wav.scp"].items()
    }
    tables = {name: table for name, table in data.tables.items() if name not in _DERIVED_FROM_AUDIO}
    return DataDir(tables | {"wav.scp": entries})


def cut_into_pieces(
    data: DataDir, seconds: float, unevenness: float = 0, seed: int = 0
) -> tuple[DataDir, dict[str, str]]:
    """Segments of about `seconds` that cover each utterance, and the source of each.

    Lengths differ at random by up to the share `unevenness`.
    """
    durations = durations_of(data)
    sources, segments, lengths = {}, {}, {}
    for recording, utterances in segments_of(data).items():
        for utterance in utterances:
            total = durations[utterance.key]
            count = max(round(total / seconds), 1)
            shares = 1 + unevenness * rng_for(seed, utterance.key).uniform(-1, 1, count)
            borders: Sequence[float] = [0, *(total * np.cumsum(shares) / shares.sum()).round(3)]
            channel = "" if utterance.channel is None else f" {utterance.channel}"
            for number in range(count):
                key = f"{utterance.key}-{number + 1:03d}" if count > 1 else utterance.key
                if key in sources or (count > 1 and key in data.utt2spk):
                    raise IvtkError(f"the piece {key} has another utterance's id; rename that")
                start, end = (utterance.start + borders[number + i] for i in (0, 1))
                last = number == count - 1
                sources[key], lengths[key] = utterance.key, f"{end - start:.3f}"
                segments[key] = f"{recording} {start:.3f} {utterance.end if last else end:.10g}"
                segments[key] += channel
    tables = {
        name: {key: table[source] for key, source in sources.items()}
        if keyed_by(name) == "utterance"
        else table
        for name, table in data.tables.items()
    }
    return DataDir(tables | {"segments": segments, "utt2dur": lengths}), sources

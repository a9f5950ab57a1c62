"""NIST SRE 2012's lists, as data directories and keys. Columns are read by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ivtk.arrays import Array
from ivtk.corpus.folders import audio_files
from ivtk.errors import IvtkError, blame, located, some_of
from ivtk.io import trial_files
from ivtk.io.datadir import DataDir
from ivtk.io.lists import read_entries, read_lines
from ivtk.io.trial_text import TextColumn, trials_of
from ivtk.trials import Key, Trials

_FIRST_FLAG_COLUMN = 5
_CONDITIONS = 5


@dataclass(frozen=True)
class TrialList:
    """An index or a key. The columns are speaker, path, side and, in a key, the trial type."""

    columns: list[TextColumn]
    trials: Trials

    def key(self) -> Key | None:
        if len(self.columns) < 4:
            return None
        return Key(self.trials, trial_files.labels_of(self.columns[3]))


def read_trial_list(name: str, conditions: Sequence[int] = ()) -> TrialList:
    """With `conditions`, only the trials that are in one of those common conditions."""
    columns = trial_files.read_text_columns(name, _FIRST_FLAG_COLUMN + _CONDITIONS)
    with blame(name):
        if len(columns) < (_FIRST_FLAG_COLUMN + _CONDITIONS if conditions else 3):
            raise IvtkError("it has too few columns; give NIST's index, or its key for --condition")
        if conditions:
            flags = [_flags(columns[_FIRST_FLAG_COLUMN + number - 1]) for number in conditions]
            chosen = np.any(flags, axis=0)
            if not chosen.any():
                raise IvtkError("no trial is in that common condition; choose another")
            columns = [_selected(column, chosen) for column in columns[:4]]
        tests = trial_files.nist_tests(columns[1], columns[2])
        return TrialList(columns[:4], trials_of(columns[0], tests))


def _flags(column: TextColumn) -> Array:
    if wrong := [value for value in column.values if value.upper() not in ("Y", "N")]:
        raise IvtkError(f"a common condition's flag is '{wrong[0]}'; write Y or N")
    return np.array([value.upper() == "Y" for value in column.values])[column.index]


def _selected(column: TextColumn, chosen: Array) -> TextColumn:
    used, index = np.unique(column.index[chosen], return_inverse=True)
    return TextColumn([column.values[i] for i in used.tolist()], index.astype(np.int32))


def read_enrolment_map(name: str) -> dict[str, str]:
    """`speaker path:side,path:side,...` lines, as each segment's speaker."""
    speakers: dict[str, str] = {}
    for speaker, listed in read_entries(name):
        for item in listed.strip(",").split(","):
            path, _, side = item.strip().rpartition(":")
            if not path or side.lower() not in ("a", "b"):
                raise located(f"found '{item[:60]}'; write path:a or path:b", name, speaker)
            segment = trial_files.nist_segment_id(path, side)
            if speakers.setdefault(segment, speaker) != speaker:
                raise located(f"{segment} is also {speakers[segment]}'s; remove one", name, speaker)
    return speakers


def read_speaker_table(name: str) -> dict[str, str]:
    """Each speaker's gender. The first line is a header."""
    genders = {}
    for row, (number, line) in enumerate(read_lines(name)):
        speaker, gender, *_ = (field.strip(' "') for field in f"{line},".split(","))
        if gender.lower() in ("m", "f"):
            genders[speaker] = gender.lower()
        elif row:
            raise located(f"line {number}: the second field must be m or f; fix it", name)
    return genders


def data_dir(audio_dir: str, utt2spk: Mapping[str, str], genders: Mapping[str, str]) -> DataDir:
    """Each segment is one side of a file, which is found by its base name at any depth."""
    files: dict[str, list[Path]] = {}
    for path in audio_files(Path(audio_dir)):
        files.setdefault(path.stem, []).append(path.absolute())
    bases = {segment: segment[:-2] for segment in utt2spk}
    if absent := sorted(set(bases.values()) - files.keys()):
        raise located(f"no audio for {some_of(absent)}; link its release in here", audio_dir)
    for base in set(bases.values()):
        first, *others = files[base]
        if different := [p for p in others if p.stat().st_size != first.stat().st_size]:
            raise IvtkError(f"{first} and {different[0]} share a name but differ; remove one")
    tables = {
        "wav.scp": {base: str(files[base][0]) for base in bases.values()},
        "segments": {s: f"{base} 0 -1 {'ab'.index(s[-1])}" for s, base in bases.items()},
        "utt2spk": dict(utt2spk),
    }
    if genders:
        tables["spk2gender"] = {speaker: genders[speaker] for speaker in utt2spk.values()}
    return DataDir(tables)


def speakers_of_tests(listed: TrialList) -> dict[str, str]:
    """A test's target speaker. Any other test stands for a speaker of its own."""
    trials, key = listed.trials, listed.key()
    speakers = {test: test for test in trials.tests}
    for trial in np.flatnonzero(key.is_target).tolist() if key else ():
        speakers[trials.tests[trials.test_index[trial]]] = trials.models[trials.model_index[trial]]
    return speakers

"""An open-set protocol in the manner of NIST SRE 2012, from speakers and their sessions."""

from collections.abc import Iterable

from ivtk.arrays import key_hash
from ivtk.corpus.directories import durations_of, with_durations
from ivtk.corpus.folders import PARTS
from ivtk.corpus.keys import key_from_labels
from ivtk.corpus.task import SETS, Task, TrialSet
from ivtk.errors import IvtkError, blame
from ivtk.io.datadir import DataDir
from ivtk.io.lists import invert

_SPEAKERS_PER_UNKNOWN = 4
_LEAST_SET = 3  # speakers of a gender: two targets, and one unknown


def build_task(parts: dict[str, DataDir], least_seconds: float, seed: int = 0) -> Task:
    """From the parts train, dev and eval, or from one unsplit corpus under the name ""."""
    parts = {name: with_durations(data) for name, data in parts.items()}
    if "" in parts:
        parts = _split_speakers(parts[""], least_seconds, seed)
    if absent := [part for part in PARTS if part not in parts]:
        raise IvtkError(
            f"there is no {absent[0]} folder; give train, dev and eval, or none of the three"
        )
    sets = {}
    for name in SETS:
        with blame(name):
            sets[name] = _build_set(parts[name], least_seconds, seed)
    return Task(parts["train"], sets)


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    return sorted(names, key=lambda name: key_hash(f"{seed} {name}"))


def _ranked_speakers(
    data: DataDir, least_seconds: float, seed: int
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Each speaker's sessions that are long enough, and such speakers by gender, shuffled."""
    durations = durations_of(data)
    sessions = invert({u: s for u, s in data.utt2spk.items() if durations[u] >= least_seconds})
    genders = data.tables.get("spk2gender", {})
    by_gender = invert({speaker: genders.get(speaker, "all") for speaker in sessions})
    if not sessions:
        raise IvtkError(
            f"no session lasts {least_seconds:g} s; add longer ones, or lower min-duration"
        )
    return sessions, {gender: _shuffled(names, seed) for gender, names in by_gender.items()}


def _split_speakers(data: DataDir, least_seconds: float, seed: int) -> dict[str, DataDir]:
    """Deal the speakers out to the three parts; those with only short sessions train."""
    sessions, by_gender = _ranked_speakers(data, least_seconds, seed)
    part_of: dict[str, str] = {}
    for speakers in by_gender.values():
        repeated = [speaker for speaker in speakers if len(sessions[speaker]) > 1]
        single = [speaker for speaker in speakers if len(sessions[speaker]) == 1]
        for group in (repeated, single[: len(repeated)]):
            part_of |= {s: ("dev", "eval", "train")[n % 3] for n, s in enumerate(group)}
    utterances = invert({u: part_of.get(s, "train") for u, s in data.utt2spk.items()})
    if len(utterances) < len(PARTS):
        raise IvtkError("too few speakers have two long sessions; add speakers or sessions")
    return {part: data.subset(members) for part, members in utterances.items()}


def _build_set(data: DataDir, least_seconds: float, seed: int) -> TrialSet:
    sessions, by_gender = _ranked_speakers(data, least_seconds, seed)
    enrolled: list[str] = []
    for gender, speakers in by_gender.items():
        targets = [speaker for speaker in speakers if len(sessions[speaker]) > 1]
        # Speakers with one session can only be unknown. If they are few, others join them.
        wanted = max(len(speakers) // _SPEAKERS_PER_UNKNOWN, 1)
        if len(speakers) - len(targets) < (wanted + 1) // 2:
            targets = targets[: len(speakers) - wanted]
        if len(targets) < _LEAST_SET - 1:
            raise IvtkError(
                f"gender {gender} needs two speakers with two sessions of {least_seconds:g} s, "
                "and one more speaker; add some, lower min-duration, or remove the gender list"
            )
        for speaker in targets:
            enrolled += _shuffled(sessions[speaker], seed)[: (len(sessions[speaker]) + 1) // 2]
    enroll, test = data.subset(enrolled), data.subset(data.utt2spk.keys() - set(enrolled))
    return TrialSet(enroll, test, key_from_labels(enroll, test))

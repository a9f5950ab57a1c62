"""A task as a system may see it: no eval labels, and no side tables such as conditions."""

import os
from dataclasses import dataclass, replace

from ivtk.corpus.directories import anchored, combine, with_durations, with_segments
from ivtk.corpus.task import SETS
from ivtk.errors import blame, located, some_of
from ivtk.io.datadir import DataDir
from ivtk.io.lists import read_entries
from ivtk.io.trial_files import read_key, read_trials
from ivtk.trials import Key, Trials


@dataclass(frozen=True)
class BlindTask:
    """Ids of dev and eval start with SET-enroll- or SET-test-, so that one table holds them all."""

    train: DataDir
    scored: DataDir
    dev: Key
    eval: Trials


def read_audio_lists(folder: str) -> DataDir:
    """The audio and its speakers, readable from any folder. With no utt2spk, none share one."""
    if not os.path.isfile(os.path.join(folder, "wav.scp")):
        raise located("there is no wav.scp; give a data directory", folder)
    paths = {name: os.path.join(folder, name) for name in ("wav.scp", "segments", "utt2spk")}
    tables = {name: dict(read_entries(p)) for name, p in paths.items() if os.path.isfile(p)}
    data = DataDir({"utt2spk": {u: u for u in tables.get("segments", tables["wav.scp"])}} | tables)
    data.check(folder)
    with blame(folder):
        return with_segments(anchored(with_durations(data)))


def read_blind_task(folder: str) -> BlindTask:
    dev = read_key(os.path.join(folder, "dev", "trials"))
    trials = {"dev": dev.trials, "eval": read_trials(os.path.join(folder, "eval", "trials"))}
    parts = {}
    for name in SETS:
        ids = {"enroll": trials[name].models, "test": trials[name].tests}
        for side, kind in (("enroll", "speaker"), ("test", "utterance")):
            place, prefix = os.path.join(folder, name, side), f"{name}-{side}-"
            data = read_audio_lists(place)
            if absent := sorted(set(ids[side]) - data.ids(kind)):
                raise located(
                    f"{some_of(absent)} not among the {kind}s of {place}; fix either",
                    os.path.join(folder, name, "trials"),
                )
            parts[place] = data.renamed(prefix.__add__, prefix.__add__)
            ids[side] = [prefix + key for key in ids[side]]
        trials[name] = replace(trials[name], models=ids["enroll"], tests=ids["test"])
    train = read_audio_lists(os.path.join(folder, "train"))
    if len(train.ids("speaker")) < 2 or not os.path.isfile(f"{folder}/train/utt2spk"):
        raise located("training needs two speakers or more; list them", f"{folder}/train/utt2spk")
    return BlindTask(train, combine(parts)[0], Key(trials["dev"], dev.labels), trials["eval"])

"""Kaldi data directories: wav.scp, utt2spk and the side tables that follow their ids."""

import itertools
import os
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from ivtk.errors import IvtkError, located, some_of
from ivtk.io.lists import format_groups, format_map, invert, read_entries
from ivtk.io.outputs import Outputs

_NAMED_TABLES = {
    "wav.scp": "recording",
    "segments": "utterance",
    "feats.scp": "utterance",
    "vad.scp": "utterance",
    "text": "utterance",
    "cmvn.scp": "speaker",
}
_PREFIXES = {"utt2": "utterance", "reco2": "recording", "spk2": "speaker"}


def keyed_by(name: str) -> str | None:
    """Whether a file's keys are utterances, recordings or speakers; None if it is no table."""
    if name in _NAMED_TABLES or "." in name or name.endswith("~") or name == "spk2utt":
        return _NAMED_TABLES.get(name)
    return next((kind for prefix, kind in _PREFIXES.items() if name.startswith(prefix)), None)


@dataclass(frozen=True)
class DataDir:
    """Each table by file name, as key -> rest of the line. spk2utt is derived on writing."""

    tables: dict[str, dict[str, str]]

    @property
    def utt2spk(self) -> dict[str, str]:
        return self.tables["utt2spk"]

    def recording_of(self, utterance: str) -> str:
        segments = self.tables.get("segments")
        return utterance if segments is None else segments[utterance].split()[0]

    def ids(self, kind: str) -> set[str]:
        """The utterances, recordings or speakers in use."""
        if kind == "speaker":
            return set(self.utt2spk.values())
        if kind == "recording" and "segments" in self.tables:
            return {self.recording_of(u) for u in self.utt2spk if u in self.tables["segments"]}
        return set(self.utt2spk)

    def subset(self, utterances: Collection[str]) -> "DataDir":
        """These utterances, with only the recordings and speakers that they need."""
        kept = DataDir(self.tables | {"utt2spk": {u: self.utt2spk[u] for u in utterances}})
        ids = {kind: kept.ids(kind) for kind in _PREFIXES.values()}
        return DataDir(
            {
                name: {
                    key: value for key, value in table.items() if key in ids[str(keyed_by(name))]
                }
                for name, table in self.tables.items()
            }
        )

    def renamed(
        self, utterance: Callable[[str], str], speaker: Callable[[str], str] = str
    ) -> "DataDir":
        """Every table under new ids. Recordings are renamed as utterances are."""
        tables = {}
        for name, table in self.tables.items():
            rename = speaker if keyed_by(name) == "speaker" else utterance
            tables[name] = {rename(key): value for key, value in table.items()}
        tables["utt2spk"] = {key: speaker(value) for key, value in tables["utt2spk"].items()}
        for key, value in tables.get("segments", {}).items():
            recording, *times = value.split()
            tables["segments"][key] = " ".join([utterance(recording), *times])
        return DataDir(tables)

    def check(self, folder: str) -> None:
        """Every table must list exactly the ids that utt2spk implies."""
        for name in sorted(self.tables, key=lambda name: name != "segments"):
            path, table = os.path.join(folder, name), self.tables[name]
            expected = self.ids(str(keyed_by(name)))
            for keys, fault in (
                (expected - set(table), "missing"),
                (set(table) - expected, "not used by utt2spk"),
            ):
                if keys:
                    raise located(
                        f"{some_of(sorted(keys))} {fault}; fix the file, or run ivtk fix-data", path
                    )


def read_data_dir(folder: str, check: bool = True) -> DataDir:
    if not os.path.isfile(os.path.join(folder, "utt2spk")):
        raise IvtkError(f"{folder} has no utt2spk; give a data directory, as ivtk make-data writes")
    data = DataDir(
        {
            name: dict(read_entries(os.path.join(folder, name), allow_empty=name == "text"))
            for name in sorted(os.listdir(folder))
            if keyed_by(name) and os.path.isfile(os.path.join(folder, name))
        }
    )
    for name in ("utt2spk", "spk2gender"):
        for key, value in data.tables.get(name, {}).items():
            if len(value.split()) != 1 or (name == "spk2gender" and value not in ("m", "f")):
                wanted = "m or f" if name == "spk2gender" else "one speaker id"
                path = os.path.join(folder, name)
                raise located(f"found '{value[:60]}'; write {wanted}", path, key)
    if not data.utt2spk:
        raise located("the list is empty; check what wrote it", os.path.join(folder, "utt2spk"))
    if check:
        data.check(folder)
    return data


def write_data_dir(outputs: Outputs, folder: str, data: DataDir) -> None:
    """Write every table, sorted. If the folder would lose any line, its tables are backed up."""
    os.makedirs(folder, exist_ok=True)
    old = [
        path for path in sorted(Path(folder).iterdir()) if keyed_by(path.name) and path.is_file()
    ]
    if any(_loses_lines(path, data.tables.get(path.name, {})) for path in old):
        backups = (Path(folder, f".backup{number or ''}") for number in itertools.count())
        backup = next(path for path in backups if not path.exists())
        backup.mkdir()
        for path in old:
            shutil.copy2(path, backup)
        outputs.log(f"the earlier tables of {folder} are kept in {backup}")
    for path in old:
        if path.name not in data.tables:
            outputs.remove_first(str(path))
    for name, table in data.tables.items():
        outputs.open(os.path.join(folder, name)).write_text(format_map(table))
    outputs.open(os.path.join(folder, "spk2utt")).write_text(format_groups(invert(data.utt2spk)))


def _loses_lines(path: Path, table: dict[str, str]) -> bool:
    kept = {tuple(f"{key} {value}".encode().split()) for key, value in table.items()}
    return any(
        tuple(words) not in kept
        for words in map(bytes.split, path.read_bytes().splitlines())
        if words
    )

"""A folder of audio, laid out as [train|dev|eval/]<speaker>/<session>/*.audio."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ivtk.errors import IvtkError, located, some_of
from ivtk.io.datadir import DataDir
from ivtk.io.lists import read_lines

PARTS = ("train", "dev", "eval")
AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".flac", ".opus", ".ogg", ".oga", ".mp3"),
    *(".sph", ".nist", ".wv1", ".wv2", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"),
}
_UNREADABLE_SUFFIXES = {".m4a", ".aac", ".mp4", ".wma", ".amr", ".webm", ".raw", ".pcm", ".spx"}
_GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}


@dataclass(frozen=True)
class Joining:
    """The options of join-audio."""

    channel: int | None = None
    sample_frequency: int | None = None
    allow_upsample: bool = False

    def entry(self, paths: list[Path]) -> str:
        """What follows the key in wav.scp."""
        for path in paths:
            if not str(path).isprintable():
                raise IvtkError(f"{str(path)!r} cannot stand in a list; rename the file")
        if len(paths) == 1 and self.channel is None and not self.allow_upsample:
            return str(paths[0])
        options = [f"--sample-frequency={self.sample_frequency}"] * bool(self.sample_frequency)
        options += [f"--channel={self.channel}"] * (self.channel is not None)
        options += ["--allow-upsample"] * self.allow_upsample
        return shlex.join(["ivtk", "join-audio", *options, *map(str, paths)]) + " |"


def as_id(name: str) -> str:
    return re.sub(r"\s+", "_", name.strip())


def audio_files(folder: Path) -> list[Path]:
    """The audio files at any depth, in natural order, so that part2 comes before part10."""
    found = []
    for root, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for path in (Path(root, name) for name in files if not name.startswith(".")):
            if path.suffix.lower() in _UNREADABLE_SUFFIXES:
                raise located("this audio form is not read; convert it to WAV or FLAC", str(path))
            if path.suffix.lower() in AUDIO_SUFFIXES:
                found.append(path)
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(20), str(path)))


def scan_corpus(folder: Path, joining: Joining) -> dict[str, DataDir]:
    """A data directory for each part, or one named "" if the folder has no parts."""
    parts = [part for part in PARTS if (folder / part).is_dir()]
    if parts:
        stray = [p for p in audio_files(folder) if p.relative_to(folder).parts[0] not in parts]
        if stray:
            raise located(f"it lies outside {', '.join(parts)}; move it into one", str(stray[0]))
    return {part: scan_speakers(folder / part, joining) for part in parts or [""]}


def scan_speakers(folder: Path, joining: Joining) -> DataDir:
    """One recording for each session. A file directly in a speaker's folder is a session."""
    if not folder.is_dir():
        raise IvtkError(f"{folder} is not a folder; check the path")
    sessions: dict[tuple[str, str], list[Path]] = {}
    for path in audio_files(folder):
        *folders, name = path.relative_to(folder).parts
        if not folders:
            raise located("it is in no speaker's folder; use <speaker>/<session>/FILE", str(path))
        session = folders[1] if folders[1:] else name
        sessions.setdefault((folders[0], session), []).append(path.absolute())
    if not sessions:
        raise IvtkError(f"{folder} holds no audio; lay it out as <speaker>/<session>/FILE.wav")
    entries: dict[str, str] = {}
    utt2spk: dict[str, str] = {}
    speaker_folders: dict[str, str] = {}
    for (speaker_folder, session), paths in sessions.items():
        speaker = as_id(speaker_folder)
        key = f"{speaker}-{as_id(paths[0].stem if session == paths[0].name else session)}"
        if key in entries or speaker_folders.setdefault(speaker, speaker_folder) != speaker_folder:
            raise located(f"its id {key} clashes with another's; rename it", str(paths[0]))
        entries[key], utt2spk[key] = joining.entry(paths), speaker
    tables = {"wav.scp": entries, "utt2spk": utt2spk}
    if genders := _genders(folder, sorted(set(utt2spk.values()))):
        tables["spk2gender"] = genders
    return DataDir(tables)


def scan_flat(folder: Path, joining: Joining) -> DataDir:
    """One recording for each file, as its own speaker: for noise, or speech with no labels."""
    entries: dict[str, str] = {}
    for path in audio_files(folder):
        key = as_id("-".join(path.relative_to(folder).with_suffix("").parts))
        if key in entries:
            raise located(f"its id {key} clashes with another's; rename it", str(path))
        entries[key] = joining.entry([path.absolute()])
    if not entries:
        raise IvtkError(f"{folder} holds no audio; check the path")
    return DataDir({"wav.scp": entries, "utt2spk": {key: key for key in entries}})


def _genders(folder: Path, speakers: list[str]) -> dict[str, str]:
    """From spk2gender or LibriSpeech's SPEAKERS.TXT, in the folder or the one above it."""
    for place in (folder, folder.absolute().parent):
        for name in ("spk2gender", "SPEAKERS.TXT"):
            if (place / name).is_file():
                genders = dict(_gender_lines(place / name))
                if missing := [speaker for speaker in speakers if speaker not in genders]:
                    raise located(f"no gender for {some_of(missing)}; add them", str(place / name))
                return {speaker: genders[speaker] for speaker in speakers}
    return {}


def _gender_lines(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in read_lines(str(path)):
        if not line.startswith(";"):
            fields = line.split("|")[:2] if "|" in line else line.rsplit(maxsplit=1)
            gender = _GENDERS.get(fields[-1].strip().lower())
            if len(fields) != 2 or gender is None:
                raise located(f"line {number}: write the speaker, then m or f", str(path))
            yield as_id(fields[0]), gender

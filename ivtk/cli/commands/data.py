"""Data directories and their lists."""

import os
from pathlib import Path
from typing import Any

import click

from ivtk.cli.command import COUNT, arguments, command, flag, joining_options, require
from ivtk.cli.run import Run
from ivtk.corpus import directories, folders
from ivtk.errors import blame, located, some_of
from ivtk.io.datadir import DataDir, read_data_dir, write_data_dir
from ivtk.io.lists import (
    format_groups,
    format_map,
    invert,
    read_entries,
    read_groups,
    read_ids,
    read_map,
    read_numbers,
)
from ivtk.io.outputs import Outputs, write_text_file
from ivtk.io.streams import is_pipe
from ivtk.jobs.splitting import balance
from ivtk.trials import look_up

nj_option = click.option("--nj", type=COUNT, required=True, help="Most shares to make.")


def _write(run: Run, folder: str, data: DataDir) -> None:
    write_data_dir(run, folder, data)
    run.written += len(data.utt2spk)


def _read(run: Run, folder: str, check: bool = True) -> DataDir:
    data = read_data_dir(folder, check)
    run.read += len(data.utt2spk)
    return data


@command("corpus/train new-data")
@flag("--flat", "Take each file at any depth as a recording, with no speaker labels.")
@joining_options
@arguments("audio_dir", "data_dir")
def make_data(run: Run, flat: bool, audio_dir: str, data_dir: str, **joining: Any) -> None:
    """Write a data directory for a folder laid out as SPEAKER/SESSION/FILES or SPEAKER/FILE.

    A session's files form one recording. Genders come from a spk2gender or SPEAKERS.TXT file in
    the folder or the one above it.
    """
    folder = Path(audio_dir)
    if flat:
        data = folders.scan_flat(folder, folders.Joining(**joining))
    else:
        part = next((name for name in folders.PARTS if (folder / name).is_dir()), None)
        require(not part, f"{folder} has parts; name one, such as {folder}/{part}")
        data = folders.scan_speakers(folder, folders.Joining(**joining))
    _write(run, data_dir, data)
    run.read = run.written


@command("data")
@arguments("data_dir")
def validate_data(run: Run, data_dir: str) -> None:
    """Check that a data directory's tables agree, and that its audio files exist."""
    data = _read(run, data_dir)
    with blame(data_dir):
        directories.segments_of(data)
    for key, entry in data.tables.get("wav.scp", {}).items():
        if not is_pipe(entry) and not os.path.exists(directories.entry_files(entry)[0]):
            raise located(f"{entry} does not exist; fix the path", f"{data_dir}/wav.scp", key)
    spk2utt = os.path.join(data_dir, "spk2utt")
    if os.path.exists(spk2utt):
        listed = {speaker: sorted(members) for speaker, members in read_groups(spk2utt).items()}
        require(listed == invert(data.utt2spk), f"{spk2utt} differs from utt2spk; run fix-data")


@command("data")
@arguments("data_dir")
def fix_data(run: Run, data_dir: str) -> None:
    """Sort a data directory, and drop the utterances that some table lacks.

    Each dropped utterance is listed, and the old tables are kept in a new .backup folder.
    """
    data = _read(run, data_dir, check=False)
    complete = directories.complete_utterances(data)
    require(complete, f"{data_dir}: no utterance is in every table; check their ids")
    fixed = data.subset(complete)
    lost = {key for name, table in data.tables.items() for key in table.keys() - fixed.tables[name]}
    for key in sorted(lost):
        run.skip(key, "some table lacks it")
    _write(run, data_dir, fixed)


@command("--gender f data new-data")
@click.option("--utt-list", metavar="FILE", help="Keep the utterances in its first column.")
@click.option("--spk-list", metavar="FILE", help="Keep the speakers in its first column.")
@click.option("--gender", type=click.Choice(["m", "f"]), help="Keep one gender.")
@arguments("data_dir", "new_dir")
def subset_data(
    run: Run,
    utt_list: str | None,
    spk_list: str | None,
    gender: str | None,
    data_dir: str,
    new_dir: str,
) -> None:
    """Write the part of a data directory that meets every condition given."""
    require(utt_list or spk_list or gender, "give --utt-list, --spk-list or --gender")
    data = _read(run, data_dir)
    kept, speakers = set(data.utt2spk), data.ids("speaker")
    for name, ids in ((utt_list, kept), (spk_list, speakers)):
        if name:
            wanted = read_ids(name)
            if absent := sorted(wanted - ids):
                raise located(f"{some_of(absent)} not in {data_dir}; fix the list", name)
            ids &= wanted
    if gender:
        require("spk2gender" in data.tables, f"{data_dir} has no spk2gender; add one")
        speakers = {s for s in speakers if data.tables["spk2gender"][s] == gender}
    kept = {utterance for utterance in kept if data.utt2spk[utterance] in speakers}
    require(kept, f"no utterance of {data_dir} is left; loosen the conditions")
    _write(run, new_dir, data.subset(kept))


@command("data task/train new-data")
@click.argument("data_dirs", nargs=-1, required=True)
@click.argument("new_dir")
def combine_data(run: Run, data_dirs: list[str], new_dir: str) -> None:
    """Write the union of data directories. The output comes last, unlike in Kaldi's script."""
    data, left_out = directories.combine({folder: _read(run, folder) for folder in data_dirs})
    for name in left_out:
        run.skip(name, "not every directory has this table")
    if os.path.exists(os.path.join(new_dir, "utt2spk")):
        lost = sorted(read_data_dir(new_dir, check=False).utt2spk.keys() - data.utt2spk)
        require(not lost, f"{new_dir} would lose {some_of(lost)}; remove it, or name a new one")
    _write(run, new_dir, data)


@command("--nj 2 data split")
@nj_option
@arguments("data_dir", "split_dir")
def split_data(run: Run, nj: int, data_dir: str, split_dir: str) -> None:
    """Write SPLIT_DIR/1, 2, ... balanced by duration, and print their number.

    A recording's segments stay together, so there are never more shares than recordings.
    """
    data = _read(run, data_dir)
    members = invert({utterance: data.recording_of(utterance) for utterance in data.utt2spk})
    with blame(data_dir):
        known = nj > 1 and ("utt2dur" in data.tables or "wav.scp" in data.tables)
        durations = directories.durations_of(data) if known else {}
    sizes = {name: sum(durations.get(u, 1) for u in group) for name, group in members.items()}
    shares = balance(sizes, nj)
    for job, share in enumerate(shares, 1):
        with Outputs() as outputs:  # one at a time, or thousands of files would be open
            part = data.subset([utterance for name in share for utterance in members[name]])
            write_data_dir(outputs, os.path.join(split_dir, str(job)), part)
    run.open("-").write_text(f"{len(shares)}\n")
    run.written = run.read


@command("--nj 2 data/wav.scp split")
@nj_option
@click.option("--utt2dur", metavar="FILE", help="Balance by these durations, not by count.")
@arguments("table", "split_dir")
def split_list(run: Run, nj: int, utt2dur: str | None, table: str, split_dir: str) -> None:
    """Write an scp or other list as SPLIT_DIR/1.scp, 2.scp, ... and print their number."""
    entries = dict(run.counted(read_entries(table), table))
    durations = read_numbers(utt2dur) if utt2dur else dict.fromkeys(entries, 1.0)
    with blame(str(utt2dur)):
        sizes = dict(zip(entries, look_up(durations, list(entries), "duration"), strict=True))
    shares = balance(sizes, nj)
    os.makedirs(split_dir, exist_ok=True)
    for job, share in enumerate(shares, 1):
        text = format_map({key: entries[key] for key in share})
        write_text_file(os.path.join(split_dir, f"{job}.scp"), text)
    run.open("-").write_text(f"{len(shares)}\n")
    run.written = run.read


@command("utt2spk new.spk2utt")
@arguments("utt2spk", "spk2utt")
def make_spk2utt(run: Run, utt2spk: str, spk2utt: str) -> None:
    """Turn `utterance speaker` lines into `speaker utterance...` lines."""
    speakers = read_map(utt2spk)
    groups = invert(speakers)
    run.open(spk2utt).write_text(format_groups(groups))
    run.read, run.written = len(speakers), len(groups)


@command("spk2utt new.utt2spk")
@arguments("spk2utt", "utt2spk")
def make_utt2spk(run: Run, spk2utt: str, utt2spk: str) -> None:
    """Turn `speaker utterance...` lines into `utterance speaker` lines."""
    groups = read_groups(spk2utt)
    speakers: dict[str, str] = {}
    for speaker, members in groups.items():
        for utterance in members:
            if (other := speakers.setdefault(utterance, speaker)) != speaker:
                raise located(f"both {other} and {speaker} list it; remove one", spk2utt, utterance)
    run.open(utt2spk).write_text(format_map(speakers))
    run.read, run.written = len(groups), len(speakers)

"""NIST SRE 2012's files, in and out."""

import click

from ivtk.cli.command import arguments, command
from ivtk.cli.run import Run
from ivtk.corpus import sre12
from ivtk.errors import blame
from ivtk.io import trial_text
from ivtk.io.datadir import write_data_dir
from ivtk.io.trial_files import read_scores, write_key
from ivtk.trials import look_up

condition_option = click.option(
    "--condition",
    "conditions",
    type=click.IntRange(1, 5),
    multiple=True,
    help="Keep the trials of this common condition, by the key's flags. Repeatable.",
)


@command("--speakers nist/speakers.csv nist nist/map.txt sre12/eval/enroll")
@click.option("--speakers", metavar="CSV", help="NIST's speaker table, for the genders.")
@arguments("audio_dir", "enrolment_map", "data_dir")
def import_sre12_enroll(
    run: Run, speakers: str | None, audio_dir: str, enrolment_map: str, data_dir: str
) -> None:
    """Write a data directory from an SRE12 enrolment map and two-channel SPHERE files."""
    utt2spk = sre12.read_enrolment_map(enrolment_map)
    genders = sre12.read_speaker_table(speakers) if speakers else {}
    if speakers:
        with blame(speakers):
            look_up(genders, sorted(set(utt2spk.values())), "gender")
    write_data_dir(run, data_dir, sre12.data_dir(audio_dir, utt2spk, genders))
    run.read = run.written = len(utt2spk)


@command("--condition 2 nist nist/key.csv sre12/eval/test new.trials")
@condition_option
@arguments("audio_dir", "key_or_index", "data_dir", "trials")
def import_sre12_test(
    run: Run, conditions: list[int], audio_dir: str, key_or_index: str, data_dir: str, trials: str
) -> None:
    """Write the test data directory and the trials of an SRE12 key or index."""
    listed = sre12.read_trial_list(key_or_index, conditions)
    with blame(key_or_index):
        key, utt2spk = listed.key(), sre12.speakers_of_tests(listed)
    write_data_dir(run, data_dir, sre12.data_dir(audio_dir, utt2spk, {}))
    if key is None:
        trial_text.write_columns(run.open(trials), trial_text.columns_of(listed.trials))
    else:
        write_key(run, trials, key)
    run.read = run.written = len(listed.trials)


@command("nist/scores nist/index.ndx submission.csv")
@condition_option
@arguments("scores", "key_or_index", "submission")
def export_sre12(
    run: Run, conditions: list[int], scores: str, key_or_index: str, submission: str
) -> None:
    """Write `speaker,path,side,llr` for each trial of an SRE12 index, in its order."""
    listed, read = sre12.read_trial_list(key_or_index, conditions), read_scores(scores)
    with blame(scores):
        values = read.at(listed.trials)
    trial_text.write_columns(run.open(submission), [*listed.columns[:3], values], ",")
    run.read, run.written = len(read.values), len(values)
    run.skipped = run.read - run.written

"""Commands that keep shared recording conditions from passing for a shared speaker."""

import click
import numpy as np

from ivtk.backend import discount
from ivtk.cli.audio_options import AudioInput, mfcc_options
from ivtk.cli.command import POSITIVE, PROBABILITY, arguments, command, key_format_option, require
from ivtk.cli.embeddings import Sides
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.frontend.mfcc import MfccOptions
from ivtk.frontend.signature import log_bands, signature
from ivtk.frontend.speech import select_speech
from ivtk.io.models import load_model
from ivtk.io.tables import KeyedTable, table_name
from ivtk.io.trial_files import read_key, read_scores, write_scores
from ivtk.trials import Scores

_enroll_map_option = click.option(
    "--enroll-map", metavar="SPK2UTT", help="The recordings of each model."
)


@command("scp:wav.scp ark:marks.ark ark:new.signatures")
@mfcc_options("duration", framing_only=True)
@arguments("wav_rspecifier", "marks_rspecifier", "vectors_wspecifier")
def compute_signature(
    run: Run,
    source: AudioInput,
    options: MfccOptions,
    wav_rspecifier: str,
    marks_rspecifier: str,
    vectors_wspecifier: str,
) -> None:
    """Summarise each recording's noise, codec and filtering as a vector, from its speech frames.

    Give the framing options with which the speech was marked.
    """
    writer, marks_table = run.writer(vectors_wspecifier), KeyedTable(marks_rspecifier)
    for key, bands in source.map_long(
        run, lambda _, audio: log_bands(audio.samples, options.at_rate(audio.rate)), wav_rspecifier
    ):
        marks = marks_table.take(key)
        with blame(marks_table.name, key):
            speech = select_speech(bands, marks)
            require(len(speech), "no speech was found; leave it out")
        writer.write(key, signature(speech))
    marks_table.finish()


@command(
    "--enroll-map spk2utt ark:signatures.ark ark:signatures.ark ark:signatures.ark key new.discount"
)
@click.option(
    "--usual-share",
    type=PROBABILITY,
    default=discount.USUAL_SHARE,
    help="Share of the key's target trials that lose nothing.",
)
@click.option(
    "--slope",
    type=POSITIVE,
    default=discount.SLOPE,
    help="Nats that a trial loses when its sides are twice as alike as that.",
)
@_enroll_map_option
@key_format_option
@arguments("familiar_rspecifier", "enroll_rspecifier", "test_rspecifier", "key", "model")
def train_discount(
    run: Run,
    usual_share: float,
    slope: float,
    enroll_map: str | None,
    key_format: str,
    familiar_rspecifier: str,
    enroll_rspecifier: str,
    test_rspecifier: str,
    key: str,
    model: str,
) -> None:
    """Learn how alike the two sides' conditions may be before a ratio must be lowered.

    The tables come from compute-signature. KEY is the calibration's. The first table holds a few
    thousand recordings of other speakers, in the same conditions.
    """
    output = run.open(model)
    labelled = read_key(key, key_format)
    require(labelled.is_target.any(), f"{key} has no target trials; give the calibration's key")
    targets = labelled.trials.select(labelled.is_target)
    enrolment, tests, _ = Sides(run, enroll_rspecifier, test_rspecifier, enroll_map).of(targets)
    _, familiar = run.vectors(familiar_rspecifier)
    with blame(_names(familiar_rspecifier, enroll_rspecifier, test_rspecifier)):
        trained = discount.train_discount(familiar, enrolment, tests, targets, usual_share, slope)
    run.save(output, trained)


@command("--enroll-map spk2utt discount ark:signatures.ark ark:signatures.ark scores new.scores")
@_enroll_map_option
@arguments("model", "enroll_rspecifier", "test_rspecifier", "llrs", "discounted")
def apply_discount(
    run: Run,
    enroll_map: str | None,
    model: str,
    enroll_rspecifier: str,
    test_rspecifier: str,
    llrs: str,
    discounted: str,
) -> None:
    """Lower calibrated ratios, at most to 0, where both sides share unfamiliar conditions.

    The tables come from compute-signature.
    """
    loaded, _ = load_model(model, discount.Discount)
    scores = read_scores(llrs)
    sides = Sides(run, enroll_rspecifier, test_rspecifier, enroll_map)
    enrolment, tests, _ = sides.of(scores.trials)
    with blame(f"{_names(enroll_rspecifier, test_rspecifier)} and {model}"):
        values = loaded.apply(scores.values, enrolment, tests, scores.trials)
    write_scores(run, discounted, Scores(scores.trials, values))
    run.log(f"lowered {np.count_nonzero(values < scores.values)} of {len(values)} ratios")
    run.read = run.written = len(values)


def _names(*rspecifiers: str) -> str:
    return ", ".join(dict.fromkeys(map(table_name, rspecifiers)))

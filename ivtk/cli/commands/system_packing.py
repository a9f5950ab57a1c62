"""Gathering trained models into a system."""

from dataclasses import replace

import click
import numpy as np

from ivtk.backend.calibration import Calibration
from ivtk.backend.discount import Discount
from ivtk.backend.enrolment import CosineScorer, Enrolment
from ivtk.backend.nuisance import Nap
from ivtk.cli.audio_options import AudioInput, mfcc_options
from ivtk.cli.command import COUNT, PROBABILITY, arguments, command, require
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.frontend.mfcc import MfccOptions
from ivtk.io.models import load_model
from ivtk.io.trial_files import read_key
from ivtk.ivector.ubm import Ubm
from ivtk.system.front_end import FrontEnd, SpeechDetector
from ivtk.system.storage import save_system
from ivtk.system.subsystem import Subsystem


@command("--delta-order 0 ubm supervector.nap ark:supervectors.ark new.subsystem")
@mfcc_options("duration")
@click.option("--delta-order", type=click.IntRange(0, 9), default=2, help="As in append-deltas.")
@click.option("--delta-window", type=COUNT, default=2, help="As in append-deltas.")
@click.option("--cohort-top", type=click.IntRange(min=2), help="As in score-cosine.")
@arguments("ubm", "nap", "cohort_rspecifier", "subsystem")
def pack_subsystem(
    run: Run,
    source: AudioInput,
    options: MfccOptions,
    delta_order: int,
    delta_window: int,
    cohort_top: int | None,
    ubm: str,
    nap: str,
    cohort_rspecifier: str,
    subsystem: str,
) -> None:
    """Store a front end's settings, its UBM, its projection and its cohort as one file.

    Give the --config files of compute-mfcc, append-deltas and score-cosine. The
    cohort is the table that score-cosine took. Features are mean-normalised over their speech.
    """
    require(not source.segments, "a subsystem holds no segments; leave out --segments")
    front_end = FrontEnd(options, delta_order, delta_window)
    background, header = load_model(ubm, Ubm)
    projection, _ = load_model(nap, Nap)
    cohort = CosineScorer(None, Enrolment.of_single(run.vectors(cohort_rspecifier)[1])).models
    with blame(f"{ubm}, {nap} and {cohort_rspecifier}"):
        packed = Subsystem(front_end, background, projection, cohort.astype(np.float32), cohort_top)
    run.save(run.open(subsystem), packed, depends_on=header.hash)


@command("calibration subsystem new-system")
@mfcc_options("duration")
@click.option(
    "--vad-frames-context", type=click.IntRange(min=0), default=0, help="As in detect-speech."
)
@click.option(
    "--vad-proportion-threshold", type=PROBABILITY, default=0.6, help="As in detect-speech."
)
@click.option(
    "--support",
    metavar="KEY",
    help="The trials whose numbers bound a credible ratio: those of the calibration, without "
    "copies.  [default: all of them]",
)
@click.option("--discount", metavar="FILE", help="From train-discount; applied after calibration.")
@click.argument("calibration")
@click.argument("subsystems", nargs=-1, required=True)
@click.argument("folder")
def pack_system(
    run: Run,
    source: AudioInput,
    options: MfccOptions,
    vad_frames_context: int,
    vad_proportion_threshold: float,
    support: str | None,
    discount: str | None,
    calibration: str,
    subsystems: list[str],
    folder: str,
) -> None:
    """Write the folder that verify and identify read.

    CALIBRATION was trained on the subsystems' averaged scores. It may weigh seconds of speech,
    and the output of estimate-snr under the name `snr`. The options of compute-mfcc and
    detect-speech are those that marked the speech.
    """
    require(not source.segments, "a system holds no segments; leave out --segments")
    detector = SpeechDetector(options, vad_frames_context, vad_proportion_threshold)
    model, _ = load_model(calibration, Calibration)
    if support:
        is_target = read_key(support).is_target
        model = replace(model, targets=int(is_target.sum()), nontargets=int((~is_target).sum()))
    parts = [load_model(name, Subsystem) for name in subsystems]
    hashed = [(part, header.hash) for part, header in parts]
    lowering = load_model(discount, Discount)[0] if discount else None
    with blame(", ".join(filter(None, [calibration, discount, *subsystems]))):
        save_system(run, folder, hashed, detector, model, lowering)
    run.read, run.written = len(parts) + 1, 1

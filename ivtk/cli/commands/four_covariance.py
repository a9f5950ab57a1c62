"""Training duration-aware PLDA."""

from typing import Any

import click
import numpy as np

from ivtk.backend.four_covariance import train_four_covariance
from ivtk.backend.plda_training import PldaOptions
from ivtk.backend.transform import TransformOptions
from ivtk.cli.command import COUNT, arguments, command, require
from ivtk.cli.embeddings import fit_transform, labelled_vectors, smoothing_option, transform_options
from ivtk.cli.run import Run
from ivtk.errors import blame


@command("ark:ivectors.ark utt2spk ark:ivectors.ark utt2spk new.four-cov")
@click.option("--num-em-iters", "--num-iters", type=COUNT, default=10, help="EM passes a side.")
@smoothing_option
@transform_options
@arguments("long_rspecifier", "long_utt2spk", "short_rspecifier", "short_utt2spk", "model")
def train_four_cov(
    run: Run,
    num_em_iters: int,
    smoothing: float,
    long_rspecifier: str,
    long_utt2spk: str,
    short_rspecifier: str,
    short_utt2spk: str,
    model: str,
    **steps: Any,
) -> None:
    """Train four-covariance PLDA, for enrolments and tests of different durations.

    The long and the short vectors each get a PLDA model, regularised as in train-plda, and the
    speakers in both lists link the two. Any other fixed mismatch works alike, such as clean
    against noisy. The preprocessing is trained on both together.
    """
    output = run.open(model)
    long = labelled_vectors(run, long_rspecifier, long_utt2spk)
    short = labelled_vectors(run, short_rspecifier, short_utt2spk)
    with blame(f"{long_utt2spk} and {short_utt2spk}"):
        require(
            long[0].shape[1] == short[0].shape[1],
            "the long and short vectors differ in size; use embeddings of one extractor",
        )
        both = np.concatenate([long[0], short[0]])
        run.log(f"training needs about {(4 * both.nbytes >> 20) + 100} MB of memory")
        transform = fit_transform(run, both, long[1] + short[1], TransformOptions(**steps))
        options = PldaOptions(num_iters=num_em_iters, smoothing=smoothing)
        trained = train_four_covariance(long, short, transform, options)
    run.save(output, trained)

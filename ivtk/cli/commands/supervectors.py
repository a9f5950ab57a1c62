"""Supervectors, their nuisance projection, and the means of speakers."""

import click
import numpy as np

from ivtk import parallel
from ivtk.arrays import Array
from ivtk.backend import nuisance
from ivtk.cli.command import COUNT, NON_NEGATIVE, POSITIVE, arguments, command, seed_option
from ivtk.cli.embeddings import labelled_vectors
from ivtk.cli.loop import transform_matrices
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.io.models import load_model
from ivtk.io.tables import stack_vectors, table_name
from ivtk.ivector.statistics import Statistics
from ivtk.ivector.supervector import RELEVANCE, SupervectorExtractor
from ivtk.ivector.ubm import Ubm
from ivtk.rows import Rows

_VECTORS_PER_BATCH = 512


@command("ubm ark:stats.ark ark:new.supervectors")
@click.option("--relevance", type=POSITIVE, default=RELEVANCE, help="Frames added to each count.")
@arguments("ubm", "stats_rspecifier", "vectors_wspecifier")
def extract_supervector(
    run: Run, relevance: float, ubm: str, stats_rspecifier: str, vectors_wspecifier: str
) -> None:
    """Turn each record of statistics into a unit vector of all the Gaussians' mean shifts."""
    extract = SupervectorExtractor(load_model(ubm, Ubm)[0], relevance)

    def of_matrix(matrix: Rows) -> Array:
        statistics = Statistics.from_matrix(matrix[:])
        with blame(f"unfit for {ubm}"):
            return extract(statistics)

    transform_matrices(run, of_matrix, stats_rspecifier, vectors_wspecifier)


@command("--rank 3 ark:ivectors.ark utt2spk new.nap")
@click.option("--rank", type=COUNT, required=True, help="Number of nuisance directions.")
@click.option(
    "--strength",
    type=NON_NEGATIVE,
    default=nuisance.STRENGTH,
    help="1 whitens those directions, and more shrinks them further.",
)
@seed_option
@arguments("vectors_rspecifier", "utt2spk", "nap")
def train_nap(
    run: Run, rank: int, strength: float, seed: int, vectors_rspecifier: str, utt2spk: str, nap: str
) -> None:
    """Find the directions in which one speaker's vectors differ most, and how far to shrink them.

    No covariance matrix is formed, so the vectors may have tens of thousands of values.
    """
    output = run.open(nap)
    vectors, speakers = labelled_vectors(run, vectors_rspecifier, utt2spk)
    run.log(f"training needs about {(3 * vectors.nbytes >> 20) + 100} MB of memory")
    with blame(f"{table_name(vectors_rspecifier)} and {utt2spk}"):
        model = nuisance.train_nap(vectors, speakers, rank, strength, seed)
    run.save(output, model, {"vectors": len(vectors), "speakers": len(set(speakers))})


@command("nap ark:ivectors.ark ark:new.ivectors")
@arguments("nap", "vectors_rspecifier", "vectors_wspecifier")
def apply_nap(run: Run, nap: str, vectors_rspecifier: str, vectors_wspecifier: str) -> None:
    """Centre each vector, shrink its nuisance directions, and scale it to length 1."""
    model, _ = load_model(nap, nuisance.Nap)
    writer, name = run.writer(vectors_wspecifier), table_name(vectors_rspecifier)
    for batch in parallel.batched(run.table(vectors_rspecifier), lambda _: 1, _VECTORS_PER_BATCH):
        keys, vectors = stack_vectors(iter(batch), name)
        with blame(f"{name} and {nap}", batch[0][0]):
            results = dict(zip(keys, model.apply(vectors), strict=True))
        for key, _ in batch:
            writer.write(key, results[key])


@command("ark:ivectors.ark utt2spk ark:new.means")
@arguments("vectors_rspecifier", "utt2spk", "means_wspecifier")
def average_vectors(run: Run, vectors_rspecifier: str, utt2spk: str, means_wspecifier: str) -> None:
    """Write the mean of each speaker's vectors, such as a cohort for S-norm."""
    writer = run.writer(means_wspecifier)
    vectors, speakers = labelled_vectors(run, vectors_rspecifier, utt2spk)
    rows: dict[str, list[int]] = {}
    for row, speaker in enumerate(speakers):
        rows.setdefault(speaker, []).append(row)
    for speaker in sorted(rows):
        mean = vectors[rows[speaker]].mean(axis=0, dtype=np.float64)
        writer.write(speaker, mean.astype(np.float32))

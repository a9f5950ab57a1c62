"""Training the back end: transforms and PLDA."""

from typing import Any

import click

from ivtk import parallel
from ivtk.backend import plda as plda_model
from ivtk.backend import plda_training
from ivtk.backend.transform import Transform, TransformOptions
from ivtk.cli.command import COUNT, FRACTION, NON_NEGATIVE, arguments, command, require
from ivtk.cli.embeddings import fit_transform, labelled_vectors, smoothing_option, transform_options
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.io.models import load_model
from ivtk.io.tables import stack_vectors, table_name

_VECTORS_PER_BATCH = 4096


@command("--lda-dim 4 --utt2spk utt2spk ark:ivectors.ark new.transform")
@transform_options
@click.option("--utt2spk", metavar="FILE", help="Speaker labels, which LDA and WCCN need.")
@arguments("ivectors_rspecifier", "transform")
def train_transform(
    run: Run, utt2spk: str | None, ivectors_rspecifier: str, transform: str, **steps: Any
) -> None:
    """Train the chain of LDA, centring, whitening and length normalisation."""
    options = TransformOptions(**steps)
    require(utt2spk or not (options.lda_dim or options.wccn), "LDA and WCCN need --utt2spk")
    output = run.open(transform)
    vectors, speakers = (
        labelled_vectors(run, ivectors_rspecifier, utt2spk)
        if utt2spk
        else (run.vectors(ivectors_rspecifier)[1], None)
    )
    with blame(table_name(ivectors_rspecifier)):
        model = fit_transform(run, vectors, speakers, options)
    run.save(output, model)


@command("transform ark:ivectors.ark ark:new.ivectors")
@arguments("transform", "ivectors_rspecifier", "ivectors_wspecifier")
def apply_transform(
    run: Run, transform: str, ivectors_rspecifier: str, ivectors_wspecifier: str
) -> None:
    """Apply a trained transform to each vector."""
    model, _ = load_model(transform, Transform)
    writer, name = run.writer(ivectors_wspecifier), table_name(ivectors_rspecifier)
    for batch in parallel.batched(run.table(ivectors_rspecifier), lambda _: 1, _VECTORS_PER_BATCH):
        keys, vectors = stack_vectors(batch, name)
        with blame(f"{name} and {transform}", keys[0]):
            results = model.apply(vectors).astype("float32")
        for key, vector in zip(keys, results, strict=True):
            writer.write(key, vector)


@command("ark:ivectors.ark utt2spk new.plda")
@click.option("--speaker-dim", type=COUNT, help="Rank of the speaker subspace.  [default: full]")
@click.option(
    "--channel-dim",
    type=click.IntRange(min=0),
    help="Rank of a channel subspace, beside a diagonal residual.  [default: full residual]",
)
@click.option("--num-em-iters", "--num-iters", type=COUNT, default=10, help="EM passes.")
@click.option(
    "--shrink-within",
    type=FRACTION,
    help="Share of the way to an isotropic within-speaker covariance.  [default: by scarcity]",
)
@click.option(
    "--shrink-between",
    type=FRACTION,
    help="The same between speakers.  [default: by scarcity; 0 with --speaker-dim]",
)
@smoothing_option
@transform_options
@arguments("ivectors_rspecifier", "utt2spk", "plda")
def train_plda(
    run: Run,
    speaker_dim: int | None,
    channel_dim: int | None,
    num_em_iters: int,
    shrink_within: float | None,
    shrink_between: float | None,
    smoothing: float,
    ivectors_rspecifier: str,
    utt2spk: str,
    plda: str,
    **steps: Any,
) -> None:
    """Train PLDA on any embeddings, with its preprocessing stored in the model.

    The default is two-covariance PLDA, regularised as far as the scarcity of the data asks.
    --speaker-dim alone gives a speaker subspace with a full residual; with --channel-dim too,
    two subspaces and a diagonal residual.
    """
    output = run.open(plda)
    vectors, speakers = labelled_vectors(run, ivectors_rspecifier, utt2spk)
    run.log(f"training needs about {(3 * vectors.nbytes >> 20) + 100} MB of memory")
    with blame(f"{table_name(ivectors_rspecifier)} and {utt2spk}"):
        transform = fit_transform(run, vectors, speakers, TransformOptions(**steps))
        dims = {"speaker": speaker_dim, "channel": channel_dim}
        for name, dim in dims.items():
            if steps["cap_dims"] and dim and dim > len(transform.matrix):
                dims[name] = len(transform.matrix)
                run.log(f"lowered --{name}-dim to {dims[name]}, which is all that the data allow")
        options = plda_training.PldaOptions(
            dims["speaker"], dims["channel"], num_em_iters, shrink_within, shrink_between, smoothing
        )
        model = plda_training.train_plda(
            vectors,
            speakers,
            transform,
            options,
            lambda n, value: run.log_pass(n, num_em_iters, f"log-likelihood {value:.4f} a vector"),
        )
    run.save(output, model, {"vectors": len(vectors), "speakers": len(set(speakers))})


@command("plda ark:ivectors.ark new.plda")
@click.option(
    "--within-covar-scale",
    type=NON_NEGATIVE,
    default=0.3,
    help="Share of the excess variance that goes within speakers.",
)
@click.option(
    "--between-covar-scale",
    type=NON_NEGATIVE,
    default=0.7,
    help="Share of the excess variance that goes between speakers.",
)
@arguments("plda", "ivectors_rspecifier", "new_plda")
def adapt_plda(
    run: Run,
    within_covar_scale: float,
    between_covar_scale: float,
    plda: str,
    ivectors_rspecifier: str,
    new_plda: str,
) -> None:
    """Adapt a PLDA model to unlabelled embeddings of a new domain."""
    output = run.open(new_plda)
    model, header = load_model(plda, plda_model.Plda)
    _, vectors = run.vectors(ivectors_rspecifier)
    with blame(f"{table_name(ivectors_rspecifier)} and {plda}"):
        adapted = plda_model.adapt_plda(model, vectors, within_covar_scale, between_covar_scale)
    run.save(output, adapted, depends_on=header.hash)

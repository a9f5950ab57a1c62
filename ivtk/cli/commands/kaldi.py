"""Kaldi's model files, in both directions."""

from typing import Any

import click
import numpy as np

from ivtk.arrays import Array
from ivtk.backend.plda import Plda
from ivtk.backend.transform import Transform
from ivtk.cli.command import COUNT, arguments, command, flag, require
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame, located
from ivtk.io import models
from ivtk.io.kaldi_models import encode_kaldi_model, read_kaldi_model
from ivtk.ivector import kaldi_form
from ivtk.ivector.ubm import Ubm

_GAUSSIAN_FIELDS = {
    "DiagGMM": ("MEANS_INVVARS", "INV_VARS"),
    "FullGMM": ("MEANS_INVCOVARS", "INV_COVARS"),
}
_WEIGHT_REGRESSION = (
    "the extractor regresses its weights on the i-vector, which ivtk does not model; "
    "use one made with --use-weights=false, as Kaldi's recipes do"
)


@command("final.dubm new.ubm")
@click.option("--ubm", metavar="FILE", help="For final.ie: the imported UBM that aligns for it.")
@click.option("--mean", metavar="FILE", help="For a plda or transform.mat: mean.vec to subtract.")
@click.option("--transform", metavar="FILE", help="For a plda: transform.mat to apply next.")
@click.option("--input-dim", type=COUNT, help="What transform.mat takes, if --mean is not given.")
@flag("--normalize-input", "Normalise length before --mean, as the sre10 recipe does.")
@flag(
    "--normalize-length",
    "Normalise length after the transform.  [default: with --mean or --transform]",
    None,
)
@flag("--plda-length-norm", "Use the length normalisation inside Kaldi's PLDA scoring.", True)
@arguments("kaldi_file", "model")
def import_kaldi(
    run: Run, ubm: str | None, plda_length_norm: bool, kaldi_file: str, model: str, **chain: Any
) -> None:
    """Convert Kaldi's final.dubm, final.ubm, final.ie, transform.mat or plda, binary or text."""
    output = run.open(model)
    kind, fields = read_kaldi_model(kaldi_file)
    run.read += 1
    require(bool(ubm) == (kind == "IvectorExtractor"), "give --ubm for an extractor, and only then")
    preprocessed = chain["mean"] or chain["transform"]
    require(not preprocessed or kind in ("Plda", "Matrix"), "only a back end takes --mean")
    background, header = models.load_model(ubm, Ubm) if ubm else (None, None)
    mean, matrix = (_bare(chain.pop(name)) for name in ("mean", "transform"))
    if chain["normalize_length"] is None:
        chain["normalize_length"] = bool(preprocessed)
    converted: models.Model
    try:
        with blame(kaldi_file), np.errstate(all="ignore"):
            if kind == "Matrix":
                converted = _chain(mean, fields["matrix"], **chain)
            elif kind == "Plda":
                if matrix is None:
                    matrix, chain["input_dim"] = np.eye(len(fields["mean"])), len(fields["mean"])
                centre, basis, psi = (part.astype(np.float64) for part in fields.values())
                converted = Plda(
                    _chain(mean, matrix, **chain), centre, basis, psi, plda_length_norm
                )
            elif background is not None:
                require(fields["w"].size == 0, _WEIGHT_REGRESSION)
                converted = kaldi_form.extractor_from_kaldi(
                    fields["M"], np.array(fields["SigmaInv"]), fields["IvectorOffset"], background
                )
            else:
                means, precisions = _GAUSSIAN_FIELDS[kind]
                converted = kaldi_form.ubm_from_kaldi(
                    fields["WEIGHTS"], fields[means], np.asarray(fields[precisions])
                )
    except IvtkError:
        raise
    except (LookupError, ValueError) as error:
        raise located(f"its parts do not fit ({error}); copy it again", kaldi_file) from None
    run.save(output, converted, depends_on=header.hash if header else None)


def _bare(name: str | None) -> Array | None:
    if name is None:
        return None
    kind, fields = read_kaldi_model(name)
    require(kind == "Matrix", f"{name} holds a {kind}, not a vector or matrix; check the options")
    array: Array = fields["matrix"]
    return array


def _chain(
    mean: Array | None,
    matrix: Array,
    input_dim: int | None,
    normalize_input: bool,
    normalize_length: bool,
) -> Transform:
    if matrix.ndim == 1:  # a mean.vec by itself
        mean, matrix = matrix, np.eye(len(matrix))
    dim = input_dim if mean is None else len(mean)
    if dim is None or matrix.shape[1] not in (dim, dim + 1):
        columns = matrix.shape[1]
        raise IvtkError(
            f"the transform takes {columns} values, or {columns - 1} if its last column is an "
            "offset; give a --mean or an --input-dim of that size"
        )
    linear = matrix[:, :dim].astype(np.float64)
    offset = matrix[:, dim:].sum(axis=1) - linear @ (np.zeros(dim) if mean is None else mean)
    return Transform(linear, offset, normalize_length, normalize_input)


@command("--transform new.mat plda kaldi.plda")
@click.option("--transform", metavar="FILE", help="For a PLDA: write its preprocessing here.")
@arguments("model", "kaldi_file")
def export_kaldi(run: Run, transform: str | None, model: str, kaldi_file: str) -> None:
    """Write a UBM, a transform or a PLDA in Kaldi's binary form, and say how Kaldi applies it."""
    header, arrays = models.read_model_file(model)
    run.read = run.written = 1
    require(
        bool(transform) == (header.kind == Plda.KIND), "give --transform for a PLDA, and only then"
    )
    parts: list[str | Array]
    if header.kind == Ubm.KIND:
        ubm = models.build_model(model, Ubm, header, arrays)
        kind = "DiagGMM" if ubm.covariances.ndim == 2 else "FullGMM"
        parts = [kind, "WEIGHTS", ubm.weights.astype(np.float32)]
        for name, array in zip(_GAUSSIAN_FIELDS[kind], kaldi_form.ubm_to_kaldi(ubm), strict=True):
            parts += [name, array.astype(np.float32)]
        parts.append(f"/{kind}")
    elif header.kind == Transform.KIND:
        parts = [_affine(run, models.build_model(model, Transform, header, arrays), kaldi_file)]
    elif transform:
        plda = models.build_model(model, Plda, header, arrays)
        run.open(transform).write(encode_kaldi_model([_affine(run, plda.transform, transform)]))
        parts = ["Plda", plda.mean, plda.basis, plda.psi, "/Plda"]
        switch = str(plda.kaldi_length_norm).lower()
        run.log(f"then score with: ivector-plda-scoring --normalize-length={switch}")
    else:
        raise located(
            f"Kaldi has no form for this {header.kind}; export a UBM or a back end", model
        )
    run.open(kaldi_file).write(encode_kaldi_model(parts))


def _affine(run: Run, transform: Transform, name: str) -> Array:
    normalize = ["ivector-normalize-length"]
    steps = normalize * transform.normalize_input + [f"ivector-transform {name}"]
    run.log("in Kaldi, apply: " + " | ".join(steps + normalize * transform.normalize_output))
    return np.column_stack([transform.matrix, transform.offset]).astype(np.float32)

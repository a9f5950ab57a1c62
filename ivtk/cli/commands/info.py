"""Describing tables, models and the installation."""

import json
import os
import re
from collections.abc import Iterator
from importlib import metadata

import numpy as np

from ivtk.arrays import Array
from ivtk.cli.command import arguments, command
from ivtk.cli.run import Run
from ivtk.errors import blame, some_of
from ivtk.io import models
from ivtk.io.audio_tables import read_recordings
from ivtk.io.lists import read_entries
from ivtk.io.records import read_key
from ivtk.io.specifiers import is_specifier, parse_rspecifier
from ivtk.io.streams import display_name, open_input
from ivtk.io.tables import table_name
from ivtk.ivector.statistics import Statistics, holds_statistics


@command("ubm")
@arguments("source")
def info(run: Run, source: str) -> None:
    """Describe a model, an accumulator, or a table given as a file or an rspecifier."""
    if is_specifier(source):
        lines = _describe_table(run, source)
    elif os.path.isfile(source) and not _is_model(source):
        lines = _describe_table(run, f"{'scp' if source.endswith('.scp') else 'ark'}:{source}")
    else:
        lines = _describe_model(source)
        run.read = 1
    run.open("-").write_text("".join(f"{line}\n" for line in lines))


def _is_model(path: str) -> bool:
    """Ours or Kaldi's."""
    with open_input(path) as stream:
        return stream.peek(1).startswith((models.MAGIC, b"\0B", b"<"))


def _describe_model(name: str) -> Iterator[str]:
    header, arrays = models.read_model_file(name)
    yield f"kind: {header.kind}"
    yield f"format version: {header.version} ({header.written_by})"
    yield f"hash: {header.hash}"
    yield f"depends on: {header.depends_on or 'nothing'}"
    yield f"settings: {json.dumps(header.settings, ensure_ascii=False)}"
    yield from (f"{field}: {json.dumps(value)}" for field, value in header.values.items())
    for field, array in arrays.items():
        values = f" = {array.round(6).tolist()}" if array.size <= 12 else ""
        yield f"{field}: {' x '.join(map(str, array.shape)) or 'one'} {array.dtype}{values}"


def _describe_table(run: Run, rspecifier: str) -> Iterator[str]:
    if _holds_audio(rspecifier):
        yield from _describe_audio(run, rspecifier)
        return
    keys, shapes, kinds, not_finite = [], [], set(), []
    for key, array in run.table(rspecifier, finite=False):
        keys.append(key)
        shapes.append((1, *array.shape)[-2:])
        if holds_statistics(array):
            with blame(table_name(rspecifier), key):
                statistics = Statistics.from_matrix(array)
            order = 1 if statistics.second is None else 2
            kinds.add(f"statistics of order {order} from the UBM {statistics.ubm_fingerprint}")
        else:
            kinds.add(f"{array.dtype} {'vectors' if array.ndim == 1 else 'matrices'}")
        if not np.isfinite(array).all():
            not_finite.append(key)
    rows, columns = np.array(shapes).T
    yield f"kind: {', '.join(sorted(kinds))}"
    yield f"records: {len(keys)} ({some_of(keys, 3)})"
    yield f"rows: {_span(rows)}, {rows.sum()} in all"
    yield f"columns: {_span(columns)}"
    if not_finite:
        yield f"with NaN or infinity: {some_of(not_finite)}"


def _describe_audio(run: Run, rspecifier: str) -> Iterator[str]:
    name, keys, facts = table_name(rspecifier), [], []
    for key, recording in run.counted(read_recordings(rspecifier, None, run.skip), name):
        with blame(name, key):
            samples, rate = recording.decode()
        keys.append(key)
        facts.append((len(samples) / rate, rate, samples.shape[1]))
    seconds, rates, channels = np.array(facts).T
    yield "kind: audio"
    yield f"records: {len(keys)} ({some_of(keys, 3)})"
    yield f"seconds: {_span(seconds)}, {seconds.sum() / 3600:.2f} hours in all"
    yield f"sample frequency: {_span(rates)}"
    yield f"channels: {_span(channels)}"


def _holds_audio(rspecifier: str) -> bool:
    """Judged by the first record. A stream cannot be read twice, and is taken to hold arrays."""
    specifier = parse_rspecifier(rspecifier)
    source = specifier.source
    if not os.path.isfile(source):
        return False
    if specifier.is_script:
        source = re.sub(r"\[[0-9:,]*\]$", "", next(read_entries(source), ("", source))[1])
    with open_input(source) as stream, blame(display_name(source)):
        if not specifier.is_script:
            read_key(stream)
        return re.match(rb"\0B|\s*[-+.0-9\[]|PKL|$", stream.peek(1)) is None


def _span(values: Array) -> str:
    low, high = values.min(), values.max()
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


@command("")
def list_versions(run: Run) -> None:
    """Print the version of ivtk and of each library that it can use, or `none`."""
    requirements = [r for r in metadata.requires("ivtk") or [] if not re.search("test|lint", r)]
    output = run.open("-")
    for name in ["ivtk", *(re.split(r"[^\w-]", text)[0] for text in requirements)]:
        version = next((found.version for found in metadata.distributions(name=name)), "none")
        output.write_text(f"{name} {version}\n")
        run.written += 1

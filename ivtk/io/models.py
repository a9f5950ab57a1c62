"""Model and accumulator files: a frozen dataclass as an uncompressed, pickle-free .npz.

The member `header.json` holds the kind, the format version, the settings, the file's own hash,
the hash of the model that it depends on, and the fields that are not arrays.
"""

import dataclasses
import json
import math
import shutil
import tempfile
import tokenize
import types
import typing
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any, ClassVar, Protocol, TypeVar

import numpy as np

from ivtk import __version__, limits
from ivtk.arrays import Array, digest
from ivtk.errors import IvtkError, blame
from ivtk.io.outputs import Output
from ivtk.io.streams import display_name, open_input

FORMAT_VERSION = 1
MAGIC = b"PK\x03\x04"
_HEADER = "header.json"
_DAMAGE = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class Model(Protocol):
    """A dataclass of arrays, JSON values and other such dataclasses."""

    KIND: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]


M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Header:
    kind: str
    version: int
    written_by: str
    hash: str
    depends_on: str | None
    settings: dict[str, Any]
    values: dict[str, Any]


def save_model(
    output: Output,
    model: Model,
    settings: Mapping[str, Any] | None = None,
    depends_on: str | None = None,
) -> None:
    save_fields(output, model.KIND, fields_of(model), settings, depends_on)


def save_fields(
    output: Output,
    kind: str,
    fields: Mapping[str, Any],
    settings: Mapping[str, Any] | None,
    depends_on: str | None,
) -> None:
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in fields.items() if name not in arrays}
    header = Header(
        kind=kind,
        version=FORMAT_VERSION,
        written_by=f"ivtk {__version__}",
        hash=digest(*arrays.values()),
        depends_on=depends_on,
        settings=dict(settings or {}),
        values=values,
    )
    with zipfile.ZipFile(typing.cast(IO[bytes], output), "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(dataclasses.asdict(header)))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def load_model(name: str, kind: type[M]) -> tuple[M, Header]:
    header, arrays = read_model_file(name)
    return build_model(name, kind, header, arrays), header


def build_model(name: str, kind: type[M], header: Header, arrays: dict[str, Array]) -> M:
    with blame(display_name(name)):
        if header.kind != kind.KIND:
            raise IvtkError(
                f"the file's kind is '{header.kind}' where '{kind.KIND}' is needed; "
                "check the order of the arguments"
            )
        with _damage_as_error():
            return typing.cast(M, _build(kind, header.values | arrays))


def read_model_file(name: str) -> tuple[Header, dict[str, Array]]:
    with open_input(name) as stream, blame(display_name(name)):
        return read_model_stream(stream)


def read_model_stream(stream: IO[bytes]) -> tuple[Header, dict[str, Array]]:
    start = stream.read(len(MAGIC))
    if not start:
        raise IvtkError("the file is empty; rerun the command that wrote it")
    if start != MAGIC:
        from_kaldi = start.startswith((b"\0B", b"<"))
        raise IvtkError(
            "this is a Kaldi file; convert it with ivtk import-kaldi"
            if from_kaldi
            else "this is not an ivtk model; check the path and the order of the arguments"
        )
    with ExitStack() as stack:
        if not stream.seekable():
            spool = stack.enter_context(tempfile.TemporaryFile())
            spool.write(start)
            shutil.copyfileobj(stream, spool)
            stream = spool
        size = stream.seek(0, 2)
        with _damage_as_error(), zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if any(m.compress_type for m in members) or sum(m.file_size for m in members) > size:
                raise ValueError("its members are compressed or overlap")
            header = _read_header(archive)
            return header, {
                member.filename.removesuffix(".npy"): _read_member(archive, member)
                for member in members
                if member.filename != _HEADER
            }


@contextmanager
def _damage_as_error() -> Iterator[None]:
    try:
        yield
    except IvtkError:
        raise
    except _DAMAGE as error:
        raise IvtkError(f"the model is damaged or cut short ({error}); make it again") from None


def _read_header(archive: zipfile.ZipFile) -> Header:
    with archive.open(_HEADER) as member:
        fields = json.loads(member.read(limits.LINE_BYTES))
    if fields["version"] != FORMAT_VERSION:
        raise IvtkError(
            f"the file has format version {fields['version']} and this ivtk reads "
            f"{FORMAT_VERSION}; upgrade ivtk"
        )
    return Header(**fields)


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Array:
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in "fiub":
            raise ValueError(f"{info.filename} does not hold numbers")
        if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
            raise ValueError(f"{info.filename} has the wrong size")
    with archive.open(info) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def fields_of(model: Any, prefix: str = "") -> dict[str, Any]:
    """Every field by its dotted name."""
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(model):
        value = getattr(model, field.name)
        if dataclasses.is_dataclass(value):
            fields |= fields_of(value, f"{prefix}{field.name}.")
        else:
            fields[prefix + field.name] = value
    return fields


def _build(kind: Any, flat: dict[str, Any], prefix: str = "") -> Any:
    hints = typing.get_type_hints(kind)
    values = {}
    for field in dataclasses.fields(kind):
        name, hint = prefix + field.name, hints[field.name]
        if name in flat:
            value = flat[name]
            values[field.name] = tuple(value) if isinstance(value, list) else value
        elif field.default is None and not any(key.startswith(f"{name}.") for key in flat):
            values[field.name] = None  # an optional part, which the file was stored without
        else:
            choices = typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
            nested = [choice for choice in choices if dataclasses.is_dataclass(choice)]
            if not nested:
                raise KeyError(name)
            values[field.name] = _build(nested[0], flat, f"{name}.")
    return kind(**values)

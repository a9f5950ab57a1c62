"""Writing Kaldi tables."""

import os

from ivtk import limits
from ivtk.arrays import Array
from ivtk.errors import IvtkError, located
from ivtk.io.lists import read_entries
from ivtk.io.outputs import FileOutput, Output, Outputs
from ivtk.io.records import BINARY_MARK, check_key, encode_array
from ivtk.io.specifiers import parse_wspecifier
from ivtk.io.streams import split_offset
from ivtk.io.tables import FAILURE_KEY, OnSkip


class TableWriter:
    """A table that appears when `outputs` is published."""

    def __init__(
        self,
        outputs: Outputs,
        wspecifier: str,
        compress: bool = False,
        on_skip: OnSkip | None = None,
    ) -> None:
        self.specifier = specifier = parse_wspecifier(wspecifier)
        self._compress = compress
        self._on_skip = on_skip if specifier.permissive else None
        self._keys: set[str] = set()
        self._name = wspecifier
        self._archive: Output | None = None
        self._script: Output | None = None
        self._destinations: dict[str, str] = {}
        self.outdated_script: str | None = None
        if specifier.archive is None:
            # Kaldi's scp-only form: the scp exists, and says where each record goes.
            self._destinations = dict(read_entries(str(specifier.script)))
            return
        self._archive = outputs.open(specifier.archive)
        self._archive.failure_mark = f"\n{FAILURE_KEY} ".encode() + BINARY_MARK
        if specifier.script is not None:
            if not isinstance(self._archive, FileOutput):
                raise IvtkError(f"{wspecifier}: an scp can only index a regular file; name one")
            self._script = outputs.open(specifier.script)
            if isinstance(self._script, FileOutput):
                outputs.remove_first(self._script.path)
        if isinstance(self._archive, FileOutput):
            sibling = os.path.realpath(os.path.splitext(specifier.archive)[0] + ".scp")
            rewritten = isinstance(self._script, FileOutput) and self._script.path == sibling
            if not rewritten and _indexes(sibling, self._archive.path):
                self.outdated_script = sibling
                outputs.remove_first(sibling)

    def __len__(self) -> int:
        return len(self._keys)

    def write(self, key: str, array: Array) -> None:
        self.write_encoded(key, self.encode(array))

    def encode(self, array: Array) -> bytes:
        """Safe to call on any thread."""
        return encode_array(array, self.specifier.text, self._compress)

    def write_encoded(self, key: str, record: bytes) -> None:
        check_key(key)
        if key in self._keys:
            raise located("the key would be written twice; rename an input", self._name, key)
        if len(record) > limits.RECORD_BYTES:
            raise located("the record is past the size limit; split the input", self._name, key)
        if self._archive is not None:
            self._archive.write(f"{key} ".encode())
            if self._script is not None:
                self._script.write_text(f"{key} {self.specifier.archive}:{self._archive.size}\n")
            self._archive.write(record)
            if self.specifier.flush:
                self._archive.flush()
        elif key in self._destinations:
            with Outputs() as outputs:
                outputs.open(self._destinations[key]).write(record)
        elif self._on_skip is not None:
            return self._on_skip(key, f"{self.specifier.script} names no file for it")
        else:
            raise located("no file is named for the key; add a line for it", self._name, key)
        self._keys.add(key)
        return None


def _indexes(script: str, archive: str) -> bool:
    """Whether the first line of `script` points into the existing file `archive`."""
    if script == archive or not (os.path.isfile(script) and os.path.isfile(archive)):
        return False
    with open(script, errors="replace") as lines:
        fields = lines.readline(limits.KEY_BYTES * 2).strip().split(maxsplit=1)
    path, offset = split_offset(fields[-1]) if fields else ("", None)
    return offset is not None and os.path.exists(path) and os.path.samefile(path, archive)

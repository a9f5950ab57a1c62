"""Writing Kaldi tables."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ivtk import limits, parallel
from ivtk.errors import IvtkError, located
from ivtk.io.lists import read_entries
from ivtk.io.outputs import FileOutput, Output, Outputs
from ivtk.io.records import BINARY_MARK, LongRecord, check_key, encode_rows
from ivtk.io.specifiers import parse_wspecifier
from ivtk.io.tables import FAILURE_KEY, OnSkip
from ivtk.rows import Rows, spans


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
        self._offsets: dict[str, int] = {}
        self._name = wspecifier
        self._archive: Output | None = None
        self._script: Output | None = None
        self._destinations: dict[str, str] = {}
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
        if isinstance(self._archive, FileOutput) and os.path.exists(self._archive.path):
            path = self._archive.path
            outputs.before_publishing(lambda: self._set_stale_scripts_aside(outputs, path))

    def __len__(self) -> int:
        return len(self._offsets)

    def write(self, key: str, array: Rows) -> None:
        self.write_encoded(key, self.encode(array))

    def encode(self, array: Rows) -> bytes | LongRecord:
        """Safe to call on any thread."""
        return encode_rows(array, self.specifier.text, self._compress)

    def write_all(self, records: Iterable[tuple[str, bytes | LongRecord]]) -> None:
        for key, record in records:
            self.write_encoded(key, record)

    def write_encoded(self, key: str, record: bytes | LongRecord) -> None:
        check_key(key)
        if key in self._offsets:
            raise located("the key would be written twice; rename an input", self._name, key)
        size = record.body.nbytes if isinstance(record, LongRecord) else len(record)
        if size > limits.RECORD_BYTES:
            raise located("the record is past the size limit; split the input", self._name, key)
        offset = 0
        if self._archive is not None:
            self._archive.write(f"{key} ".encode())
            offset = self._archive.size
            if self._script is not None:
                self._script.write_text(f"{key} {self.specifier.archive}:{offset}\n")
            write_record(self._archive, record)
            if self.specifier.flush:
                self._archive.flush()
        elif key in self._destinations:
            with Outputs() as outputs:
                write_record(outputs.open(self._destinations[key]), record)
        elif self._on_skip is not None:
            return self._on_skip(key, f"{self.specifier.script} names no file for it")
        else:
            raise located("no file is named for the key; add a line for it", self._name, key)
        self._offsets[key] = offset
        return None

    def _set_stale_scripts_aside(self, outputs: Outputs, archive: str) -> None:
        """Any scp beside the archive that would point at the wrong records loses its name."""
        own = self._script.path if isinstance(self._script, FileOutput) else None
        for script in Path(archive).parent.glob("*.scp"):
            other = script.is_file() and str(script) not in (own, archive)
            if other and any(self._offsets.get(k) != at for k, at in _pointers(script, archive)):
                script.replace(f"{script}.stale")
                outputs.log(f"{script} indexed the old archive, and is now {script.name}.stale")


def write_record(output: Output, record: bytes | LongRecord) -> None:
    if not isinstance(record, LongRecord):
        output.write(record)
        return
    output.write(record.header)
    for data in parallel.ordered_map(lambda span: record.body[span].tobytes(), spans(record.body)):
        output.write(data)


def _pointers(script: Path, archive: str) -> Iterator[tuple[str, int]]:
    """The keys and offsets with which an scp points into the archive."""
    base, text = os.path.basename(archive), script.read_text(errors="replace")
    if f"{base}:" not in text:
        return
    line = re.compile(rf"^[ \t]*(\S+)[ \t]+((?:.*/)?{re.escape(base)}):(\d+)", re.MULTILINE)
    pointers = line.findall(text)
    # A relative path starts wherever its reader stands, so a missing one may mean this archive.
    paths = {path for _, path, _ in pointers}
    ours = {path for path in paths if not os.path.exists(path) or os.path.samefile(path, archive)}
    yield from ((key, int(offset)) for key, path, offset in pointers if path in ours)

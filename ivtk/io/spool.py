"""Reading a table many times, even when it comes through a pipe."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import TypeAlias, cast

from ivtk.arrays import Array
from ivtk.io.outputs import Output
from ivtk.io.records import encode_array, read_array, read_key
from ivtk.io.specifiers import parse_rspecifier
from ivtk.io.tables import read_table

Records: TypeAlias = Iterator[tuple[str, Array]]


@contextmanager
def rereadable(
    rspecifier: str, first_pass: Callable[[str], Records], wanted: bool = True
) -> Iterator[Callable[[], Records]]:
    """A function that reads the table anew on each call, the first time through `first_pass`.

    What cannot be read twice is copied to a nameless file in TMPDIR, which no kill leaves behind.
    """
    specifier = parse_rspecifier(rspecifier)
    spooled = wanted and (specifier.permissive or not os.path.isfile(specifier.source))
    started = False
    with tempfile.TemporaryFile() as spool:
        copy = Output(f"a copy of the table in {tempfile.gettempdir()} (TMPDIR)", spool)

        def read() -> Records:
            nonlocal started
            if not started:
                started = True
                for key, array in first_pass(rspecifier):
                    if spooled:
                        copy.write(f"{key} ".encode() + encode_array(array))
                    yield key, array
            elif spooled:
                copy.flush()
                spool.seek(0)
                stream = cast(BufferedReader, spool)
                while (found := read_key(stream)) is not None:
                    yield found, read_array(stream)
            else:
                yield from read_table(rspecifier)

        yield read

"""Commands for any table of vectors or matrices."""

import click

from ivtk.cli.command import arguments, command, flag
from ivtk.cli.run import Run
from ivtk.errors import located, some_of
from ivtk.io.lists import read_ids


@command("ark:feats.ark ark,t,scp:feats.txt,feats.txt.scp")
@flag("--compress", "Store matrices in Kaldi's lossy compressed form.")
@click.option("--include", metavar="LIST", help="Copy only the keys in this list's first column.")
@arguments("table_rspecifier", "table_wspecifier")
def copy_table(
    run: Run, compress: bool, include: str | None, table_rspecifier: str, table_wspecifier: str
) -> None:
    """Copy a table of vectors or matrices, to convert, index or subset it."""
    writer = run.writer(table_wspecifier, compress)
    wanted = read_ids(include) if include else set()
    for key, array in run.long_table(table_rspecifier, finite=compress):
        if not include or key in wanted:
            wanted.discard(key)
            writer.write(key, array)
    if wanted:
        raise located(f"{some_of(sorted(wanted))} not found; fix {include}", table_rspecifier)

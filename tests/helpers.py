from ivtk.io.outputs import Outputs
from ivtk.io.table_writer import TableWriter
from ivtk.io.tables import read_table


def save(wspecifier, records, compress=False):
    with Outputs() as outputs:
        writer = TableWriter(outputs, wspecifier, compress)
        for key, array in records.items():
            writer.write(key, array)


def load(rspecifier):
    return dict(read_table(rspecifier, finite=False))

import os
import pickle
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from ivtk.errors import IvtkError
from ivtk.io.tables import KeyedTable, read_table, read_vectors
from tests.helpers import load, save

MATRIX = np.arange(20, dtype=np.float32).reshape(5, 4)
VECTORS = {"a": np.arange(10, dtype=np.float32), "b": np.ones(10, np.float32)}
pytestmark = pytest.mark.usefixtures("sh")

keys = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
values = arrays.arrays(
    np.float32,
    arrays.array_shapes(min_dims=1, max_dims=2, min_side=1, max_side=4),
    elements=st.floats(width=32, allow_nan=False),
)


@pytest.mark.parametrize("options", ["ark,scp", "ark,t,scp"])
def test_round_trip(options):
    @given(st.dictionaries(keys, values, min_size=1, max_size=4))
    def check(records):
        save(f"{options}:t.ark,t.scp", records)
        for found in (load("ark:t.ark"), load("scp:t.scp")):
            assert list(found) == list(records)
            for key, array in records.items():
                np.testing.assert_array_equal(found[key], array, strict=True)

    check()


@pytest.mark.parametrize(
    "rspecifier",
    ["ark,s,cs:t.ark", "scp,p:t.scp", "b,ark,o:cat t.ark |", "scp:cat t.scp |", "ark,bg:t.ark"],
)
def test_specifier_forms(rspecifier):
    save("scp,ark:t.scp,t.ark", VECTORS)
    assert list(load(rspecifier)) == ["a", "b"]


def test_scp_only_writing_puts_each_record_in_its_file():
    Path("where.scp").write_text("a a.vec\nb with space.vec\n")
    save("scp:where.scp", VECTORS)
    assert Path("with space.vec").exists()
    np.testing.assert_array_equal(load("scp:where.scp")["a"], VECTORS["a"])


def test_text_as_people_write_it():
    Path("t").write_bytes(
        b"\xef\xbb\xbfa [ 0 0.5 1e-05 ] \r\n\r\nb\t[ 1 0 1 ]\nc [ 1 2\n 3 4 ]\nd 7"
    )
    found = load("ark:t")
    np.testing.assert_allclose(found["a"], [0, 0.5, 1e-5])
    assert found["b"].dtype == np.float32
    assert found["c"].tolist() == [[1, 2], [3, 4]]
    assert found["d"].tolist() == [7]


def test_ranges():
    save("ark,scp:t.ark,t.scp", {"m": MATRIX})
    entry = Path("t.scp").read_text().split()[1]
    Path("r.scp").write_text(f"a {entry}[1:2]\nb {entry}[0:1,2:3]\nc {entry}[:,1:1]\n")
    found = load("scp:r.scp")
    assert [found[k].tolist() for k in "abc"] == [
        MATRIX[1:3].tolist(),
        MATRIX[:2, 2:].tolist(),
        MATRIX[:, 1:2].tolist(),
    ]
    for span in ("9:12", "0:30", "2:1", "0:1,0:4"):
        Path("r.scp").write_text(f"a {entry}[{span}]\n")
        with pytest.raises(IvtkError, match=r"key a.*range"):
            load("scp:r.scp")


@pytest.mark.parametrize("read", [load, read_vectors])
def test_every_cut_of_an_archive_is_noticed(read):
    save("ark:t.ark", VECTORS)
    data = Path("t.ark").read_bytes()
    for size in range(len(data) // 2 + 1, len(data)):
        Path("cut.ark").write_bytes(data[:size])
        with pytest.raises(IvtkError, match=r"cut\.ark.*key b"):
            read("ark:cut.ark")


@pytest.mark.parametrize("rows", [50_000, 2**31 - 1, -1])
def test_a_lying_header_allocates_nothing_huge(rows):
    Path("t").write_bytes(b"k \0BFM " + struct.pack("<bibi", 4, rows, 4, 10_000) + bytes(64))
    tracemalloc.start()
    with pytest.raises(IvtkError, match="key k"):
        load("ark:t")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 << 20


def test_pickles_are_never_run():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    Path("t").write_bytes(b"k PKL" + pickle.dumps(Trap()))
    with pytest.raises(IvtkError, match="pickled"):
        load("ark:t")
    assert not Path("ran").exists()


def test_an_archive_named_in_an_scp_is_explained():
    save("ark:a.ark", VECTORS)
    Path("t.scp").write_text("a a.ark\n")
    with pytest.raises(IvtkError, match=r"is an archive.*ark,scp"):
        load("scp:t.scp")


@pytest.mark.parametrize("read", [load, read_vectors])
@pytest.mark.parametrize("rspecifier", ["ark:cat t.ark t.ark |", "scp:cat t.scp t.scp |"])
def test_a_repeated_key_is_named(read, rspecifier):
    save("ark,scp:t.ark,t.scp", VECTORS)
    with pytest.raises(IvtkError, match=r"key a.*twice"):
        read(rspecifier)


def test_permissive_reading_skips_just_the_bad_entry():
    save("ark,scp:t.ark,t.scp", VECTORS)
    first, second = Path("t.scp").read_text().splitlines()
    Path("t.scp").write_text(f"{first}\nlost nowhere.ark:2\n{second}\n")
    skipped = []
    assert list(dict(read_table("scp,p:t.scp", lambda key, _: skipped.append(key)))) == ["a", "b"]
    assert skipped == ["lost"]
    with pytest.raises(IvtkError, match="key lost"):
        load("scp:t.scp")


@pytest.mark.parametrize("rspecifier", ["ark:t.ark", "scp:t.scp", "ark:cat t.ark |"])
def test_joining_needs_no_order(rspecifier):
    save(
        "ark,scp:t.ark,t.scp",
        {k: np.full(2, n, np.float32) for n, k in enumerate(["1_2", "é", "13_1"])},
    )
    table = KeyedTable(rspecifier)
    assert [table.take(key)[0] for key in ("13_1", "1_2", "é")] == [2, 0, 1]
    with pytest.raises(IvtkError, match="key 1_4"):
        table.take("1_4")
    table.finish()


def test_whole_tables_of_vectors_agree_in_every_form():
    rng = np.random.default_rng(0)
    records = {f"k{n}é": rng.normal(size=7).astype(np.float32) for n in rng.permutation(300)}
    records["wide"] = rng.normal(size=7)
    save("ark,scp:t.ark,t.scp", records)
    for rspecifier in ("ark:t.ark", "scp:t.scp", "ark:cat t.ark |"):
        names, vectors = read_vectors(rspecifier)
        assert names == sorted(records)
        np.testing.assert_array_equal(vectors, [records[name] for name in names])


@pytest.mark.parametrize(
    ("odd", "phrase"), [(np.ones(3), "3 values"), (np.full(10, np.nan), "NaN"), (MATRIX, "shape")]
)
def test_an_odd_vector_is_named(odd, phrase):
    save("ark:t.ark", VECTORS | {"odd": odd.astype(np.float32)})
    with pytest.raises(IvtkError, match=f"key odd.*{phrase}"):
        read_vectors("ark:t.ark")


@pytest.mark.parametrize("content", [b"k" * 5000 + b" [ 1 ]", b"k [ " + b"1 " * (9 << 20)])
def test_limits(content):
    Path("t").write_bytes(content)
    with pytest.raises(IvtkError, match="bytes"):
        load("ark:t")

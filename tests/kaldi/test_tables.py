"""Tables in both directions, against Kaldi's own programs."""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers import load, save

pytestmark = pytest.mark.usefixtures("kaldi", "sh")
RNG = np.random.default_rng(0)
MATRICES = {"é1": RNG.normal(size=(40, 5)).astype(np.float32), "b": RNG.normal(size=(3, 5))}


def assert_close(found, expected, tolerance=1e-5):
    assert list(found) == list(expected)
    for key, array in expected.items():
        np.testing.assert_allclose(found[key], array, atol=tolerance)


@pytest.mark.parametrize("form", ["ark", "ark,t"])
@pytest.mark.parametrize("program", ["copy-matrix", "copy-vector"])
def test_kaldi_and_ivtk_read_each_other(sh, form, program):
    records = MATRICES if program == "copy-matrix" else {k: m[0] for k, m in MATRICES.items()}
    save(f"{form},scp:ours.ark,ours.scp", records)
    sh(f"{program} ark:ours.ark ark,t:a; {program} scp:ours.scp ark,scp:b,b.scp")
    for rspecifier in ("ark:a", "scp:b.scp"):
        assert_close(load(rspecifier), records)


@pytest.mark.parametrize("method", [1, 2, 3, 5])
def test_kaldis_compressed_matrices_and_ranges(sh, method):
    save("ark:plain", MATRICES)
    sh(f"copy-feats --compress=true --compression-method={method} ark:plain ark,scp:c,c.scp")
    entry = Path("c.scp").read_text().split()[1]
    with open("c.scp", "a") as script:
        script.write(f"rows {entry}[3:9]\nboth {entry}[30:41,1:2]\n")
    sh("copy-feats scp:c.scp ark:expected")
    assert_close(load("scp:c.scp"), load("ark:expected"))


def test_kaldi_reads_our_compressed_matrices(sh):
    records = MATRICES | {"flat": np.ones((20, 2), np.float32)}
    save("ark:c", records, compress=True)
    sh("copy-feats ark:c ark:plain")
    assert_close(load("ark:plain"), load("ark:c"))
    assert_close(load("ark:plain"), records, 0.05)

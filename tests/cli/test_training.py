"""The i-vector commands, whole and in shards, and their refusals."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ivtk.io.models import load_model
from ivtk.io.tables import read_vectors
from ivtk.ivector.extractor import Extractor
from ivtk.ivector.ubm import Ubm
from tests.conftest import Shell
from tests.helpers import save


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("trained"), np.random.default_rng(0)
    centres = rng.normal(0, 3, (8, 4))
    feats = {
        f"u{n}": centres[rng.integers(8, size=200)] + rng.normal(size=(200, 4)) + rng.normal(size=4)
        for n in range(30)
    }
    save(f"ark,scp:{folder}/feats.ark,{folder}/feats.scp", feats)
    Shell()(
        f"""set -e; train-ubm --num-gauss 8 scp:feats.scp ubm
        train-ubm --num-gauss 8 --seed 1 scp:feats.scp other.ubm
        acc-stats --order 2 ubm scp:feats.scp ark,scp:{folder}/stats.ark,stats.scp
        init-extractor --ivector-dim 3 ubm start; ivtk split-list --nj 3 stats.scp .
        for j in 1 2 3; do acc-extractor --shard $j/3 start scp:$j.scp $j.acc; done
        update-extractor start 1.acc 2.acc 3.acc sharded""",
        cwd=folder,
    )
    return folder


@pytest.fixture(autouse=True)
def files(sh, trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)


def test_extractor_shards_equal_one_process(sh):
    sh("""set -e; train-ivector --ivector-dim 3 --num-iters 1 ubm scp:stats.scp whole
        sum-accs 3.acc 1.acc 2.acc sum; update-extractor start sum summed""")
    whole = load_model("whole", Extractor)[0]
    for name in ("sharded", "summed"):
        other = load_model(name, Extractor)[0]
        np.testing.assert_allclose(other.loadings, whole.loadings, atol=1e-4)
        np.testing.assert_allclose(other.covariances, whole.covariances, rtol=1e-4)


def test_ubm_shards_equal_one_process(sh):
    sh("""set -e; acc-ubm ubm scp:feats.scp all; update-ubm ubm all whole
        acc-ubm ubm 'scp:head -n 9 feats.scp |' a; acc-ubm ubm 'scp:tail -n +10 feats.scp |' b
        update-ubm ubm b a parts""")
    whole, parts = (load_model(name, Ubm)[0] for name in ("whole", "parts"))
    np.testing.assert_allclose(parts.means, whole.means, atol=1e-4)
    np.testing.assert_allclose(parts.covariances, whole.covariances, rtol=1e-4)


def test_results_ignore_order_pipes_text_and_threads(sh):
    sh("""set -e; train-ivector --ivector-dim 3 ubm scp:stats.scp a
        extract-ivector a scp:stats.scp ark:a.ivectors; export IVTK_THREADS=3
        train-ubm --num-gauss 8 'scp:sort -r feats.scp |' ubm2
        acc-stats --order 2 ubm2 'scp:sort -r feats.scp |' ark,t:- | tee text |
        train-ivector --ivector-dim 3 ubm2 ark:- b; extract-ivector b ark:text ark:b.ivectors""")
    first, second = (read_vectors(f"ark:{name}.ivectors") for name in "ab")
    assert first[0] == second[0]
    np.testing.assert_allclose(first[1], second[1], atol=1e-3)


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("sum-accs 1.acc 3.acc out", ["jobs 2 of 3 are missing"]),
        ("sum-accs 1.acc 2.acc 3.acc 2.acc out", ["2.acc", "repeats"]),
        ("update-extractor sharded 1.acc 2.acc 3.acc out", ["1.acc", "stale", "sharded"]),
        (": >2.acc; update-extractor start 1.acc 2.acc 3.acc out", ["2.acc", "empty"]),
        ("acc-extractor start ark:/dev/null out", ["no records"]),
        (
            "acc-stats other.ubm scp:feats.scp ark:s; extract-ivector start 'ark:cat s |' ark:out",
            ["key u0", "start", "another UBM"],
        ),
        ("train-ivector --ivector-dim 3 other.ubm scp:stats.scp out", ["stats.scp", "other.ubm"]),
        ("extract-ivector start scp:feats.scp ark:out", ["key u0", "acc-stats"]),
        ("extract-ivector ubm scp:stats.scp ark:out", ["ubm", "'extractor' is needed"]),
        ("acc-stats ubm scp:stats.scp ark:out", ["key u0", "columns"]),
        ("train-ivector --ivector-dim 99 ubm scp:stats.scp out", ["--ivector-dim"]),
    ],
)
def test_refusals(sh, line, phrases):
    sh.fails(line, *phrases)
    assert not Path("out").exists()


def test_a_bad_record_is_named_among_its_batch_mates(sh):
    rng = np.random.default_rng(0)
    records = {f"u{n}": rng.normal(size=(20, 3)).astype(np.float32) for n in range(30)}
    save("ark:good", records)
    save("ark:bad", records | {"u17": records["u17"] * 1e30})
    sh("train-ubm --num-gauss 3 ark:good small.ubm")
    sh.fails("acc-stats small.ubm ark:bad ark:out", "bad: key u17", "too large")

"""Models in both directions, against Kaldi's own programs."""

import shutil

import numpy as np
import pytest

from ivtk.io.models import load_model
from ivtk.io.tables import read_vectors
from ivtk.ivector.ubm import Ubm
from tests.helpers import load, read_score_lines, save, write_map

pytestmark = pytest.mark.usefixtures("kaldi")


@pytest.fixture
def feats(sh):
    rng = np.random.default_rng(0)
    centres, mixing = rng.normal(0, 2, (16, 6)), np.eye(6) + rng.normal(0, 0.3, (6, 6))
    records = {
        f"u{n:02d}": (centres[rng.integers(16, size=400)] + rng.normal(size=(400, 6))) @ mixing
        + rng.normal(0, 0.5, 6)
        for n in range(40)
    }
    save("ark:feats", {key: matrix.astype(np.float32) for key, matrix in records.items()})
    return np.concatenate(list(records.values()))


@pytest.fixture
def vectors(sh):
    rng = np.random.default_rng(1)
    speakers = {f"u{n:03d}": f"s{n // 5:02d}" for n in range(200)}
    centres = {speaker: 1 + rng.normal(size=10) for speaker in speakers.values()}
    save("ark:v", {u: (centres[s] + rng.normal(size=10)).astype("f4") for u, s in speakers.items()})
    write_map("utt2spk", speakers)
    sh("""ivtk make-spk2utt utt2spk spk2utt; ivector-mean ark:spk2utt ark:v ark:m ark,t:counts
        for s in 0 1 2 3; do for u in 000 007 013 150; do echo s0$s u$u; done; done >trials""")


def assert_same_scores(ours="ours", theirs="theirs"):
    ours, theirs = read_score_lines(ours), read_score_lines(theirs)
    assert ours.keys() == theirs.keys()
    assert max(abs(ours[trial] - theirs[trial]) for trial in theirs) < 0.001


@pytest.mark.parametrize("binary", ["true", "false"])
def test_a_kaldi_extractor_gives_kaldis_ivectors(sh, feats, binary):
    sh(f"""set -e; gmm-global-init-from-feats --binary={binary} --num-gauss=32 --num-iters=5 ark:feats dubm
        gmm-global-get-post --n=20 --min-post=0.025 dubm ark:feats ark:post
        ivector-extractor-init --ivector-dim=5 --use-weights=false 'gmm-global-to-fgmm dubm - |' 0.ie
        ivector-extractor-acc-stats 0.ie ark:feats ark:post acc
        ivector-extractor-est --binary={binary} 0.ie acc ie
        ivector-extract ie ark:feats ark:post ark:theirs
        ivtk import-kaldi dubm ubm; ivtk import-kaldi --ubm ubm ie extractor
        acc-stats ubm ark:feats ark:- | extract-ivector extractor ark:- ark:ours""")
    ours, theirs = (read_vectors(f"ark:{name}")[1] for name in ("ours", "theirs"))
    norms = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    assert ((ours * theirs).sum(axis=1) / norms[0] / norms[1]).min() > 0.9999
    np.testing.assert_allclose(*norms, rtol=0.01)
    sh("ivector-extractor-init --ivector-dim=5 'gmm-global-to-fgmm dubm - |' weights.ie")
    sh.fails("ivtk import-kaldi --ubm ubm weights.ie out", "weights.ie", "--use-weights=false")


def test_kaldi_uses_our_ubm_and_we_read_its_full_form(sh, feats):
    sh("""set -e; train-ubm --num-gauss 16 ark:feats ubm; ivtk export-kaldi ubm dubm
        gmm-global-get-frame-likes dubm ark:feats ark:likes
        gmm-global-to-fgmm dubm fubm; ivtk import-kaldi fubm full
        gmm-global-to-fgmm --binary=false dubm text; ivtk import-kaldi text full-text
        ivtk export-kaldi full again; ivector-extractor-init --ivector-dim=2 again ie""")
    ubm = load_model("ubm", Ubm)[0]
    exponents = (feats[:, None] - ubm.means) ** 2 / ubm.variances + np.log(
        2 * np.pi * ubm.variances
    )
    expected = np.log(np.exp(-0.5 * exponents.sum(axis=2)) @ ubm.weights)
    np.testing.assert_allclose(
        np.concatenate(list(load("ark:likes").values())), expected, atol=1e-3
    )
    for name in ("full", "full-text"):
        full = load_model(name, Ubm)[0]
        np.testing.assert_allclose(full.means, ubm.means, atol=1e-3)
        np.testing.assert_allclose(full.covariances, ubm.variances[:, None] * np.eye(6), rtol=1e-4)


@pytest.mark.parametrize("binary", ["true", "false"])
def test_a_kaldi_back_end_gives_kaldis_scores(sh, vectors, binary):
    sh(f"""set -e; ivector-mean ark:v mean.vec
        centred() {{ echo "ark:ivector-subtract-global-mean mean.vec ark:$1 ark:- |"; }}
        ready() {{ echo "$(centred $1) ivector-transform lda ark:- ark:- | ivector-normalize-length ark:- ark:- |"; }}
        ivector-compute-lda --binary={binary} --dim=6 "$(centred v)" ark:utt2spk lda
        ivector-compute-plda --binary={binary} ark:spk2utt "$(ready v)" plda
        ivector-plda-scoring --num-utts=ark:counts plda "$(ready m)" "$(ready v)" trials theirs
        ivtk import-kaldi --mean mean.vec --transform lda plda imported
        score-plda --num-utts ark:counts imported ark:m ark:v trials ours
        ivector-transform lda ark:v ark:their-vectors; ivtk import-kaldi --input-dim 10 lda transform
        apply-transform transform ark:v ark:our-vectors""")
    assert_same_scores()
    ours, theirs = (read_vectors(f"ark:{name}-vectors")[1] for name in ("our", "their"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    sh.fails("ivtk import-kaldi lda transform", "--input-dim")


def test_kaldi_scores_with_our_back_end(sh, vectors):
    sh("""set -e; train-plda --lda-dim 6 --speaker-dim 4 --channel-dim 2 ark:v utt2spk plda
        score-plda plda ark:m ark:v trials ours; ivtk export-kaldi --transform mat plda exported
        ready() { echo "ark:ivector-transform mat ark:$1 ark:- | ivector-normalize-length ark:- ark:- |"; }
        ivector-plda-scoring --normalize-length=false exported "$(ready m)" "$(ready v)" trials theirs""")
    assert_same_scores()


def test_files_of_real_systems(sh, real_data):
    for name in ("plda", "final.dubm", "ES2005a.ark"):
        shutil.copy(real_data / "kaldi-files" / name, name)
    keys, xvectors = read_vectors("ark:ES2005a.ark")
    save("ark:x", dict(zip(keys, xvectors[:, :128], strict=True)))
    write_map("trials", dict(zip(keys[:300], keys[::-3], strict=False)))
    write_map("utt2spk", {key: row // 10 for row, key in enumerate(keys)})
    sh("""set -e; ivtk import-kaldi final.dubm ubm; ivtk import-kaldi plda imported
        ivector-plda-scoring plda ark:x ark:x trials theirs; score-plda imported ark:x ark:x trials ours
        unit='ark:ivector-normalize-length --scaleup=false ark:ES2005a.ark ark:- |'
        ivector-compute-dot-products trials "$unit" "$unit" their-cosines
        score-cosine ark:ES2005a.ark ark:ES2005a.ark trials our-cosines
        train-plda ark:ES2005a.ark utt2spk own; score-plda own ark:ES2005a.ark ark:ES2005a.ark trials s""")
    assert_same_scores()
    assert_same_scores("our-cosines", "their-cosines")
    assert len(read_score_lines("s")) == 300

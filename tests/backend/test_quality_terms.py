import numpy as np

from ivtk.backend.calibration import Calibration
from ivtk.io.models import load_model
from tests.helpers import read_score_lines, write_map


def test_caps_and_cross_terms_recover_a_known_ratio(sh):
    """Scores are N(+-1, 1) about an offset, so the true ratio is 2 (score - offset)."""
    rng = np.random.default_rng(0)
    seconds, snrs = rng.uniform(2, 60, 100), rng.uniform(0, 50, 200)
    offsets = 0.03 * np.outer(np.log(seconds), np.minimum(snrs, 30))
    target = rng.random(offsets.shape) < 0.5
    scores = offsets + np.where(target, 1, -1) + rng.normal(size=offsets.shape)
    pairs = [f"m{m} t{t}" for m, t in np.ndindex(offsets.shape)]
    write_map("scores", dict(zip(pairs, scores.ravel(), strict=True)))
    write_map("key", dict(zip(pairs, np.where(target, "target", "nontarget").flat, strict=True)))
    write_map("dur", {f"m{m}": value for m, value in enumerate(seconds)})
    write_map("snr", {f"t{t}": value for t, value in enumerate(snrs)})
    tables = "--enroll-dur dur --test-quality snr=snr"
    sh(f"ivtk calibrate-qmf {tables} --quality-cap snr=30 --cross-terms scores key model")
    sh(f"ivtk apply-calibration {tables} model scores llrs")
    assert load_model("model", Calibration)[0].names[-1] == "enroll duration * test snr"
    llrs = np.array(list(read_score_lines("llrs").values()))
    assert np.abs(llrs - 2 * (scores - offsets).ravel()).mean() < 0.1
    sh.fails(f"ivtk calibrate-qmf {tables} --quality-cap sn=30 scores key model", "no quality")
    sh.fails(f"ivtk calibrate-qmf {tables} --quality-cap snr scores key model", "not a valid")

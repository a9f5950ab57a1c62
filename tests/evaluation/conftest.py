from pathlib import Path

import numpy as np
import pytest

from ivtk.io.lists import format_map
from ivtk.io.outputs import Outputs
from ivtk.io.trial_files import write_key, write_scores
from ivtk.trials import Scores
from tests.evaluation.simulation import simulate


@pytest.fixture
def task(sh):
    """A shell in a folder with a key, two systems' scores and the tests' side tables."""
    key, values, speaker_of = simulate()
    with Outputs() as outputs:
        for name in ("key", "ark:key.ark"):
            write_key(outputs, name, key)
        for name in ("scores", "ark:scores.ark"):
            write_scores(outputs, name, Scores(key.trials, values))
        write_scores(outputs, "better", Scores(key.trials, values + 3 * key.is_target))
    tests = key.trials.tests
    Path("utt2spk").write_text(format_map(speaker_of))
    Path("utt2cond").write_text(format_map(dict(zip(tests, [5, 10] * 24, strict=True))))
    Path("utt2dur").write_text(format_map(dict(zip(tests, np.tile([2, 3, 8, 9], 12), strict=True))))
    return sh

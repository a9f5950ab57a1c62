import numpy as np
import pytest
from scipy.signal import welch

from ivtk.frontend.colored_noise import colored_noise


@pytest.mark.parametrize("slope", [-6, 0, 2])
def test_the_spectrum_has_the_slope(slope):
    hertz, power = welch(colored_noise(80000, 8000, slope, 0, np.random.default_rng(0)), 8000)
    fitted = np.polyfit(np.log2(hertz[8:-1]), 10 * np.log10(power[8:-1]), 1)[0]
    assert fitted == pytest.approx(slope, abs=0.1)

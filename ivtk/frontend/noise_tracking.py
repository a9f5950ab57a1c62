"""Recursions over the frames of a power spectrogram (frames, bins), compiled by numba.

Each takes its state as an array, so that a recording can pass through block by block. The loops
over bins are short and separate, because the compiler vectorises only such loops.
"""

import numpy as np

from ivtk.arrays import Array
from ivtk.frontend.kernels import compiled

_F = np.float32
ZERO, QUARTER, HALF, ONE = _F(0), _F(0.25), _F(0.5), _F(1)
TINY = _F(1e-19)  # 1e-10 on the 16-bit scale
HUGE = _F(1e10)

# IMCRA, for a hop of 8 ms.
A_S, A_D, A_XI = _F(0.9), _F(0.85), _F(0.92)
B_MIN, G0, G1, Z0, BETA = _F(1.66), _F(4.6), _F(3), _F(1.67), _F(1.47)
XI_MIN = _F(10**-1.8)
U, V = 8, 15
# Rows of its state. A minimum tracker takes 2 + U: the minimum, the sub-window's, and the queue.
_AVERAGE, _RATIO, _S, _S2, _TRACKER = range(5)
_TRACKER2 = _TRACKER + 2 + U
IMCRA_ROWS = _TRACKER2 + 2 + U

_STEPS_PER_UNIT, _LAST_STEP = _F(256), _F(8191)


def imcra_table() -> Array:
    """Rows of exp(-v) and v exp(E1(v)) - v, on a grid of v. Both vanish as v grows."""
    step = 1 / float(_STEPS_PER_UNIT)
    v = np.arange(int(_LAST_STEP) + 1) * step
    middles = v[1:] - step / 2
    # E1(v) + ln v + Euler's constant is the integral of (1 - exp(-t)) / t from 0 to v.
    integral = np.r_[0, np.cumsum(-np.expm1(-middles) / middles) * step]
    return np.column_stack([np.exp(-v), np.exp(integral - np.euler_gamma) - v]).astype(_F)


@compiled
def _smooth_bins(values: Array, out: Array) -> None:
    last = len(values) - 1
    for k in range(last - 1):
        out[k + 1] = QUARTER * (values[k] + values[k + 2]) + HALF * values[k + 1]
    out[0] = HALF * (values[0] + values[1])
    out[last] = HALF * (values[last] + values[last - 1])


@compiled
def _track_minimum(values: Array, state: Array, frame: int) -> None:
    """The minimum of the last U sub-windows of V frames. For the first V frames it follows."""
    bins = len(values)
    if frame < V:
        for other in range(2 + U):
            for k in range(bins):
                state[other, k] = values[k]
        return
    minimum, recent, oldest = state[0], state[1], state[2 + frame // V % U]
    for k in range(bins):
        minimum[k] = min(minimum[k], values[k])
        recent[k] = min(recent[k], values[k])
    if frame % V == V - 1:
        for k in range(bins):
            oldest[k] = minimum[k] = recent[k]
            recent[k] = values[k]
            for other in range(2, 2 + U):
                minimum[k] = min(minimum[k], state[other, k])


@compiled
def imcra(power: Array, state: Array, frame: int, table: Array, noise: Array, work: Array) -> int:
    """Fill `noise` with the estimate from before each frame. Returns the count of frames seen."""
    bins = power.shape[1]
    average, ratio, s, s2 = state[_AVERAGE], state[_RATIO], state[_S], state[_S2]
    s_min, s2_min = state[_TRACKER], state[_TRACKER2]
    a, b, c, d = work[0], work[1], work[2], work[3]
    for t in range(len(power)):
        y, level = power[t], noise[t]
        total = ZERO
        for k in range(bins):
            total += y[k]
            level[k] = max(BETA * average[k], TINY)
        if total == 0:
            continue
        _smooth_bins(y, a)
        if frame == 0:
            for k in range(bins):
                average[k] = level[k] = max(y[k], TINY)
                s[k], ratio[k] = a[k], ONE
        for k in range(bins):
            s[k] = A_S * s[k] + (ONE - A_S) * a[k]
        _track_minimum(s, state[_TRACKER:], frame)

        # Smooth again, over the bins that look like noise.
        for k in range(bins):
            a[k] = _F((y[k] < G0 * B_MIN * s_min[k]) & (s[k] < Z0 * B_MIN * s_min[k]))
            b[k] = a[k] * y[k]
        _smooth_bins(a, c)
        _smooth_bins(b, d)
        for k in range(bins):
            mean = d[k] / max(c[k], TINY)
            smoothed = A_S * s2[k] + (ONE - A_S) * (mean if c[k] > 0 else s2[k])
            s2[k] = s[k] if frame < V - 1 else smoothed
        _track_minimum(s2, state[_TRACKER2:], frame)

        for k in range(bins):  # a = xi, b = v
            gamma = min(y[k] / level[k], HUGE)
            a[k] = max(A_XI * ratio[k] + (ONE - A_XI) * max(gamma - ONE, ZERO), XI_MIN)
            b[k] = gamma * a[k] / (ONE + a[k])
        for k in range(bins):  # c = exp(-v), d = v exp(E1(v)) - v
            step = np.uint32(min(b[k] * _STEPS_PER_UNIT + HALF, _LAST_STEP))
            c[k], d[k] = table[step, 0], table[step, 1]
        for k in range(bins):  # G^2 gamma
            ratio[k] = a[k] / (ONE + a[k]) * (b[k] + d[k])
        for k in range(bins):  # d = the prior of speech absence
            floor = max(B_MIN * s2_min[k], TINY)
            absence = min(max((G1 - y[k] / floor) / (G1 - ONE), ZERO), ONE)
            d[k] = absence if s[k] < Z0 * floor else ZERO
        for k in range(bins):
            presence = (ONE - d[k]) / (ONE - d[k] + d[k] * (ONE + a[k]) * c[k])
            average[k] += (ONE - A_D) * (ONE - presence) * (y[k] - average[k])
        frame += 1
    return frame


@compiled
def wiener_gains(power: Array, noise: Array, ratio: Array, weight: float, least: float) -> None:
    """Replace `noise` with decision-directed Wiener gains. `ratio` is the last G^2 gamma."""
    for t in range(len(power)):
        y, level = power[t], noise[t]
        for k in range(len(y)):
            gamma = min(y[k] / level[k], HUGE)
            xi = max(_F(weight) * ratio[k] + _F(1 - weight) * max(gamma - ONE, ZERO), _F(least))
            level[k] = gain = xi / (ONE + xi)
            ratio[k] = gain * gain * gamma

"""The loops that do not vectorise. Import this module only where one is about to run."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numba
import numpy as np

from ivtk.arrays import Array

F = TypeVar("F", bound=Callable[..., object])
_TILE = 1024
_SPEECH_SNR = np.float32(10**1.5)


def compiled(function: F, reorder: bool = True) -> F:
    fastmath = reorder or {"contract"}
    options = {
        "nogil": True,
        "fastmath": fastmath,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder for the cache can be written
        return cast(F, numba.njit(**options)(function))


_inlined = cast(Callable[[F], F], numba.njit(inline="always"))


@_inlined
def _tally(ranks: Array, centres: Array, others: Array, step: int, width: int) -> None:
    """Add 2 for each of `width` others below a centre, and 1 for each that equals it."""
    for k in range(len(centres)):
        rank, centre = ranks[k], centres[k]
        for offset in range(width):
            other = others[k * step + offset]
            rank = np.int32(rank + np.int32(other < centre) + np.int32(other <= centre))
        ranks[k] = rank


@_inlined
def _tally_window(ranks: Array, centres: Array, others: Array, step: int, window: int) -> None:
    """Four others at a time, so that each centre is loaded a quarter as often."""
    for offset in range(0, window - window % 4, 4):
        _tally(ranks, centres, others[offset:], step, 4)
    for offset in range(window - window % 4, window):
        _tally(ranks, centres, others[offset:], step, 1)


@compiled
def sliding_ranks(columns: Array, scores: Array, out: Array) -> None:
    """out = scores[2 * (mean rank - 1)], within a window that slides along each row."""
    window, count = (len(scores) + 1) // 2, columns.shape[1]
    half = window // 2
    # Between these frames the window slides. Outside them all frames share one window.
    inner_start, inner_stop = (
        (half, count - window + half + 1) if window < count else (count, count)
    )
    ranks = np.empty(_TILE, np.int32)
    for column in range(len(columns)):
        values = columns[column]
        first = 0
        # Tiles of frames, so that the innermost loops are long and vectorise.
        while first < count:
            stop = (
                inner_start if first < inner_start else inner_stop if first < inner_stop else count
            )
            centres = values[first : min(stop, first + _TILE)]
            others = values[min(max(first - half, 0), count - window) :]
            for k in range(len(centres)):
                ranks[k] = -1  # a centre equals itself
            if inner_start <= first < inner_stop:
                _tally_window(ranks, centres, others, 1, window)
            else:
                _tally_window(ranks, centres, others, 0, window)
            for k in range(len(centres)):
                out[column, first + k] = scores[np.uint32(ranks[k])]
            first += len(centres)


@partial(compiled, reorder=False)
def two_biquads(samples: Array, sections: Array, out: Array) -> None:
    """Each of the two rows of `sections` is (b0, b1, b2, a1, a2)."""
    p, q = sections[0], sections[1]
    x1 = x2 = y1 = y2 = z1 = z2 = 0.0
    for index in range(len(samples)):
        x = samples[index] + 1e-18  # or digital silence would decay into slow, denormal numbers
        # The last output comes last, so that each step waits for one multiplication only.
        y = p[0] * x + p[1] * x1 + p[2] * x2 - p[4] * y2 - p[3] * y1
        out[index] = z = q[2] * y2 + q[1] * y1 + q[0] * y - q[4] * z2 - q[3] * z1
        x1, x2, y1, y2, z1, z2 = x, x1, y, y1, z, z1


@compiled
def track_noise(power: Array, level: Array, presence: Array, noise: Array) -> None:
    """Gerkmann and Hendriks's tracker. `level` and the smoothed `presence` are its state."""
    f = np.float32
    for t in range(len(power)):
        y = power[t]
        for k in range(len(y)):
            # exp(x) as a Taylor series of exp(x / 16), squared four times, which vectorises.
            x = min(y[k] / level[k] * (_SPEECH_SNR / (f(1) + _SPEECH_SNR)), f(32)) / f(16)
            odds = f(1) + x * (f(1) + x * (f(1 / 2) + x * (f(1 / 6) + x * f(1 / 24))))
            for _ in range(4):
                odds *= odds
            p = odds / (odds + f(1) + _SPEECH_SNR)
            presence[k] = f(0.9) * presence[k] + f(0.1) * p
            p = min(p, f(0.99)) if presence[k] > f(0.99) else p
            level[k] = max(level[k] + f(0.2) * (f(1) - p) * (y[k] - level[k]), f(1e-19))
            noise[t, k] = level[k]

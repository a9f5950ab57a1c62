import numpy as np


def bursts(seconds=6, rate=8000, noise=0.002, seed=0):
    """A buzz that is on for every second half-second, in white noise."""
    times = np.arange(int(seconds * rate)) / rate
    phase = 2 * np.pi * (120 * times + 3 * np.sin(5 * times))
    buzz = sum(np.sin(k * phase) / k for k in range(1, 20)) * (times % 1 >= 0.5)
    hiss = np.random.default_rng(seed).standard_normal(len(times))
    return (0.1 * buzz + noise * hiss).astype(np.float32)


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)))

"""Views of a signal: overlapping frames, and excerpts that reach past its ends."""

import numpy as np

from ivtk.arrays import Array


def frame_view(samples: Array, length: int, shift: int) -> Array:
    """Every whole frame (frames, length), sharing the samples' memory. Do not write to it."""
    samples = np.ascontiguousarray(samples)
    shape = (1 + (len(samples) - length) // shift, length)
    size = samples.itemsize
    return np.ndarray(shape, samples.dtype, samples.data, strides=(shift * size, size))


def excerpt(samples: Array, start: int, stop: int, mirror: bool = True) -> Array:
    """samples[start:stop], continued by mirror images (index -1 is index 0) or by zeros."""
    count = len(samples)
    if start >= 0 and stop <= count:
        return samples[start:stop]

    def outside(first: int, last: int) -> Array:
        places = np.arange(first, last) % (2 * count)
        mirrored: Array = samples[np.minimum(places, 2 * count - 1 - places)]
        return mirrored if mirror else np.zeros_like(mirrored)

    inside = samples[max(start, 0) : max(stop, 0)]
    return np.concatenate([outside(start, min(stop, 0)), inside, outside(max(start, count), stop)])

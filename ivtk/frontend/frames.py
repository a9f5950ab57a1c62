"""Views of a signal: overlapping frames, and excerpts that reach past its ends."""

import numpy as np

from ivtk.arrays import Array
from ivtk.rows import Rows


def frame_view(samples: Array, length: int, shift: int) -> Array:
    """Every whole frame (frames, length), sharing the samples' memory. Do not write to it."""
    samples = np.ascontiguousarray(samples)
    shape = (1 + (len(samples) - length) // shift, length)
    size = samples.itemsize
    return np.ndarray(shape, samples.dtype, samples.data, strides=(shift * size, size))


def excerpt(samples: Rows, start: int, stop: int, mirror: bool = True) -> Array:
    """samples[start:stop], continued by mirror images (index -1 is index 0) or by zeros."""
    count = len(samples)
    if start >= 0 and stop <= count:
        return samples[start:stop]
    parts = []
    for image in range(start // count, -(-stop // count)):
        first, last = max(start - image * count, 0), min(stop - image * count, count)
        part = samples[count - last : count - first][::-1] if image % 2 else samples[first:last]
        parts.append(part if mirror or image == 0 else np.zeros_like(part))
    return np.concatenate(parts)

"""Baum-Welch statistics of one recording, and their form as one float matrix."""

from dataclasses import dataclass

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.ivector.alignment import Aligner

_CHUNK_FRAMES = 1 << 13
_MARK = -31415
_VERSION = 1
_MOST_OFFSET, _CONSTANT_OFFSET = 100, 1e5  # in deviations
_HEADER_VALUES = 8  # mark, version, order, features, then the fingerprint as four 16-bit numbers


@dataclass(frozen=True)
class Statistics:
    """Only the Gaussians that the recording touches have a row, so a short cut is small."""

    ubm_fingerprint: str
    gaussians: Array  # (G,), rising
    counts: Array  # (G,)
    first: Array  # (G, D): posterior-weighted sums of the frames, not centred
    second: Array | None = None  # (G, D): the same of their squares

    def to_matrix(self) -> Array:
        """Header values fill the first rows; then each row is [gaussian, count, first, second]."""
        moments = [self.first] if self.second is None else [self.first, self.second]
        dim = self.first.shape[1]
        width = 2 + len(moments) * dim
        start = _header_rows(width)
        matrix = np.empty((start + len(self.gaussians), width), np.float32)
        fingerprint = np.frombuffer(bytes.fromhex(self.ubm_fingerprint), ">u2").tolist()
        matrix[:start] = 0
        matrix.ravel()[:_HEADER_VALUES] = [_MARK, _VERSION, len(moments), dim, *fingerprint]
        columns = [self.gaussians[:, None], self.counts[:, None], *moments]
        np.concatenate(columns, axis=1, out=matrix[start:], casting="unsafe")
        return matrix

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Statistics":
        header = matrix.ravel()[:_HEADER_VALUES].tolist()
        if matrix.ndim != 2 or len(header) < _HEADER_VALUES or header[0] != _MARK:
            raise IvtkError("these are not statistics; give the output of acc-stats, uncompressed")
        _, version, order, dim, *fingerprint = header
        if version != _VERSION:
            raise IvtkError(f"the statistics have format version {version:g}; run acc-stats again")
        rows = matrix[_header_rows(matrix.shape[1]) :]
        if not (
            order in (1, 2)
            and matrix.shape[1] == 2 + order * dim
            and all(part % 1 == 0 and 0 <= part < 1 << 16 for part in fingerprint)
            and len(rows)
            and 0 <= rows[0, 0] <= rows[-1, 0] < 1 << 24
            and (rows[1:, 0] - rows[:-1, 0] >= 1).all()
            and rows[:, 1].min() >= 0
        ):
            raise IvtkError("the statistics are damaged; run acc-stats again, uncompressed")
        end = 2 + int(dim)
        return cls(
            np.array(fingerprint, ">u2").tobytes().hex(),
            rows[:, 0].astype(np.intp),
            rows[:, 1],
            rows[:, 2:end],
            rows[:, end:] if order == 2 else None,
        )


def holds_statistics(matrix: Array) -> bool:
    return matrix.ndim == 2 and matrix.size >= _HEADER_VALUES and matrix[0, 0] == _MARK


def _header_rows(width: int) -> int:
    return -(-_HEADER_VALUES // width)


class StatisticsCollector:
    """Features to statistics, for one UBM. Each frame counts as `scale` frames."""

    def __init__(self, aligner: Aligner, order: int = 1, scale: float = 1.0) -> None:
        ubm = aligner.ubm
        spread = np.sqrt(ubm.weights @ (ubm.variances + (ubm.means - ubm.centre) ** 2))
        offsets = np.abs(ubm.centre) / spread
        if order == 2 and ((offsets > _MOST_OFFSET) & (offsets < _CONSTANT_OFFSET)).any():
            raise IvtkError(
                "a feature's mean is so far above its spread that float32 squares would lose the "
                "variance; train on the output of normalize-feats, or use --order 1"
            )
        self._scale = scale
        self._aligner = aligner
        self._order = order
        self._fingerprint = aligner.ubm.fingerprint

    def __call__(self, features: Array) -> Statistics:
        if len(features) == 0:
            raise IvtkError("there are no frames; leave out recordings without speech")
        chunks = [features[block] for block in blocks(len(features), _CHUNK_FRAMES)]
        parts = parallel.ordered_map(self._sums, chunks)
        sums = next(parts)
        for part in parts:
            sums = np.add(sums, part, dtype=np.float64)
        gaussians = np.flatnonzero(sums[:, 0])
        sums = sums.take(gaussians, axis=0)
        sums *= self._scale
        end = 1 + features.shape[1]
        second = sums[:, end:] if self._order == 2 else None
        return Statistics(self._fingerprint, gaussians, sums[:, 0], sums[:, 1:end], second)

    def _sums(self, frames: Array) -> Array:
        posteriors = self._aligner.align(self._aligner.expand(frames))
        columns = [np.ones((len(frames), 1), np.float32), frames]
        if self._order == 2:
            columns.append(frames * frames)
        values = np.concatenate(columns, axis=1, dtype=np.float32)
        return posteriors.weighted_sums(values, len(self._aligner.ubm.weights))

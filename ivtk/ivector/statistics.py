"""Baum-Welch statistics of one recording, and their form as one float matrix."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.ivector.alignment import Aligner
from ivtk.rows import Rows

_CHUNK_FRAMES = 1 << 13
_MARK = -31415
_VERSION = 1
_FINGERPRINT = struct.Struct(">4H")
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
        fingerprint = _FINGERPRINT.unpack(bytes.fromhex(self.ubm_fingerprint))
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
            _FINGERPRINT.pack(*map(int, fingerprint)).hex(),
            rows[:, 0].astype(np.intp),
            rows[:, 1],
            rows[:, 2:end],
            rows[:, end:] if order == 2 else None,
        )


def holds_statistics(matrix: Array) -> bool:
    return matrix.ndim == 2 and matrix.size >= _HEADER_VALUES and matrix[0, 0] == _MARK


def _header_rows(width: int) -> int:
    return -(-_HEADER_VALUES // width)


class _Sums(NamedTuple):
    """Of one chunk of a recording."""

    recording: int
    gaussians: Array  # (G,)
    moments: Array  # (G, 1 + order D)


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
        self._num_gauss = len(ubm.weights)
        self._fingerprint = aligner.ubm.fingerprint

    def __call__(self, features: Rows) -> Statistics:
        (statistics,) = self.of_each([features])
        return statistics

    def of_each(self, recordings: Iterable[Rows]) -> Iterator[Statistics]:
        """Each recording's, in turn. Short ones share their products, and long ones are cut up."""
        least = self._num_gauss // 16  # each chunk of a group costs memory for every Gaussian
        groups = parallel.batched(
            _chunks(recordings), lambda c: max(len(c[1]), least), _CHUNK_FRAMES
        )
        parts = chain.from_iterable(parallel.ordered_map(self._sums, groups))
        return (self._total(own) for _, own in groupby(parts, lambda part: part.recording))

    def _sums(self, chunks: list[tuple[int, Array]]) -> list[_Sums]:
        frames = np.concatenate([self._aligner.checked(chunk) for _, chunk in chunks])
        posteriors = self._aligner.align(self._aligner.expand(frames))
        columns = [np.ones((len(frames), 1), np.float32), frames]
        if self._order == 2:
            columns.append(frames * frames)
        # One row of sums for each pair of a chunk and a Gaussian that it touches.
        firsts = np.arange(len(chunks) + 1) * self._num_gauss
        offsets = firsts[:-1].repeat([len(chunk) for _, chunk in chunks])
        pair = offsets[posteriors.frame] + posteriors.gaussian
        row_of = np.zeros(firsts[-1], np.int32)
        row_of[pair] = 1
        pairs = np.flatnonzero(row_of > 0)
        row_of[pairs] = np.arange(len(pairs))
        values = np.concatenate(columns, axis=1, dtype=np.float32)
        moments = replace(posteriors, gaussian=row_of[pair]).weighted_sums(values, len(pairs))
        if self._scale != 1:
            moments *= self._scale
        gaussians, borders = pairs % self._num_gauss, pairs.searchsorted(firsts).tolist()
        return [
            _Sums(recording, gaussians[start:stop], moments[start:stop])
            for (recording, _), (start, stop) in zip(chunks, pairwise(borders), strict=True)
        ]

    def _total(self, parts: Iterator[_Sums]) -> Statistics:
        _, gaussians, moments = first = next(parts)
        if second := next(parts, None):
            dense = np.zeros((self._num_gauss, moments.shape[1]))
            for part in chain([first, second], parts):
                dense[part.gaussians] += part.moments
            gaussians = np.flatnonzero(dense[:, 0])
            moments = dense[gaussians]
        end = 1 + (moments.shape[1] - 1) // self._order
        squares = moments[:, end:] if self._order == 2 else None
        return Statistics(self._fingerprint, gaussians, moments[:, 0], moments[:, 1:end], squares)


def _chunks(recordings: Iterable[Rows]) -> Iterator[tuple[int, Array]]:
    for number, features in enumerate(recordings):
        if len(features) == 0:
            raise IvtkError("there are no frames; leave out recordings without speech")
        for block in blocks(len(features), _CHUNK_FRAMES):
            yield number, features[block]

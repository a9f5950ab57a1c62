"""The ROC's convex hull by pooling adjacent violators, for many weightings at once."""

from dataclasses import dataclass

import numpy as np

from ivtk.arrays import Array


@dataclass(frozen=True)
class Hull:
    """Each class's share in each block of the isotonic fit: (R, H), rising, padded with zeros."""

    targets: Array
    nontargets: Array

    @classmethod
    def of(cls, p_miss: Array, p_fa: Array) -> "Hull":
        """The hull of ROC points (J, R) that run from accepting all to rejecting all."""
        count = p_miss.shape[1]
        targets, nontargets = np.diff(p_miss.T).ravel(), -np.diff(p_fa.T).ravel()
        # All R curves lie end to end. A curve of NaN loses every block here.
        kept = np.flatnonzero(targets + nontargets > 0)
        curve, targets, nontargets = kept // (len(p_miss) - 1), targets[kept], nontargets[kept]
        # Pooling in any order reaches the same fit, so each round pools every violating pair.
        while True:
            starts = np.ones(len(curve), bool)
            starts[1:] = targets[:-1] * nontargets[1:] < targets[1:] * nontargets[:-1]
            starts[1:] |= curve[1:] != curve[:-1]
            if starts.all():
                break
            block = np.cumsum(starts) - 1
            targets, nontargets = np.bincount(block, targets), np.bincount(block, nontargets)
            curve = curve[starts]
        place = np.arange(len(curve)) - np.searchsorted(curve, curve)
        shares = np.zeros((2, count, place.max(initial=0) + 1))
        shares[:, curve, place] = targets, nontargets
        shares[:, np.bincount(curve, minlength=count) == 0] = np.nan
        return cls(shares[0], shares[1])

    def vertices(self) -> tuple[Array, Array]:
        """P_miss and P_fa, (R, H + 1) each."""
        start = np.zeros((len(self.targets), 1))
        p_miss = np.hstack([start, np.cumsum(self.targets, axis=1)])
        p_fa = np.hstack([np.cumsum(self.nontargets[:, ::-1], axis=1)[:, ::-1], start])
        return p_miss, p_fa

    def eer(self) -> Array:
        """Where the hull meets P_miss = P_fa."""
        p_miss, p_fa = self.vertices()
        rows, edge = np.arange(len(p_miss)), np.argmax(p_miss[:, 1:] >= p_fa[:, 1:], axis=1)
        rise, fall = self.targets[rows, edge], self.nontargets[rows, edge]
        eer: Array = (p_miss[rows, edge] * fall + p_fa[rows, edge] * rise) / (rise + fall)
        return eer

    def min_cllr(self) -> Array:
        """Cllr when each block scores ln(its share of targets / its share of non-targets)."""
        both = self.targets + self.nontargets
        bits: Array = np.zeros(len(both))
        for share in (self.targets, self.nontargets):
            inverse_posterior = np.divide(both, share, out=np.ones_like(both), where=share > 0)
            bits += (share * np.log2(inverse_posterior)).sum(axis=1) / 2
        return bits

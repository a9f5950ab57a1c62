"""What errors cost: operating points, their Bayes thresholds, and the evaluations' presets."""

import math
from dataclasses import dataclass

from ivtk.errors import IvtkError

_LARGEST_THRESHOLD = 100.0  # past this, the weight of one kind of error can overflow


@dataclass(frozen=True)
class Cost:
    """DCF = c_miss * p_target * P_miss + c_fa * (1 - p_target) * P_fa."""

    p_target: float = 0.01
    c_miss: float = 1.0
    c_fa: float = 1.0

    def __post_init__(self) -> None:
        valid = 0 < self.p_target < 1 and self.miss_weight > 0 and self.fa_weight > 0
        if not (valid and abs(self.threshold) <= _LARGEST_THRESHOLD):
            raise IvtkError(
                f"{self} is no usable operating point; give a prior between 0 and 1, "
                "and positive costs of comparable size"
            )

    def __str__(self) -> str:
        return f"P_target {self.p_target:g}, C_miss {self.c_miss:g}, C_fa {self.c_fa:g}"

    @property
    def miss_weight(self) -> float:
        return self.c_miss * self.p_target

    @property
    def fa_weight(self) -> float:
        return self.c_fa * (1 - self.p_target)

    @property
    def threshold(self) -> float:
        """The Bayes threshold: accept when the log-likelihood ratio is at least this."""
        return math.log(self.fa_weight) - math.log(self.miss_weight)

    @property
    def default_cost(self) -> float:
        """The cost of the better of accepting all and rejecting all, which normalises a DCF."""
        return min(self.miss_weight, self.fa_weight)


# The costs of several operating points are averaged.
PRESETS: dict[str, tuple[Cost, ...]] = {
    "sre08": (Cost(0.01, c_miss=10),),
    "sre10": (Cost(0.001),),
    "sre12": (Cost(0.01), Cost(0.001)),
    "voxceleb": (Cost(0.05),),
}


@dataclass(frozen=True)
class Criteria:
    """The operating points of the DCF, and those of Cprimary."""

    dcf: tuple[Cost, ...] = (Cost(),)
    primary: tuple[Cost, ...] = PRESETS["sre12"]
    p_known: float = 0.5

    @property
    def thresholds(self) -> list[float]:
        return [cost.threshold for cost in (*self.dcf, *self.primary)]

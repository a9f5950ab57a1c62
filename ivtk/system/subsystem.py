"""One chain from audio to S-normalised scores. A system averages several."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.enrolment import CosineScorer, Enrolment
from ivtk.backend.nuisance import Nap
from ivtk.backend.scoring import score_trials
from ivtk.errors import IvtkError
from ivtk.ivector.alignment import Aligner
from ivtk.ivector.statistics import StatisticsCollector
from ivtk.ivector.supervector import SupervectorExtractor
from ivtk.ivector.ubm import Ubm
from ivtk.system.front_end import FrontEnd
from ivtk.trials import Trials


@dataclass(frozen=True)
class Subsystem:
    KIND: ClassVar[str] = "subsystem"

    front_end: FrontEnd
    ubm: Ubm
    nap: Nap
    cohort: Array  # (speakers, C D): unit vectors, after the projection
    cohort_top: int | None

    def __post_init__(self) -> None:
        sizes = {self.ubm.means.size, len(self.nap.mean), self.cohort.shape[1]}
        if len(sizes) > 1 or self.front_end.columns != self.ubm.means.shape[1]:
            raise IvtkError(
                "the front end, UBM, projection and cohort differ in size; "
                "give the options and models of one subsystem"
            )

    @cached_property
    def _stages(self) -> tuple[StatisticsCollector, SupervectorExtractor]:
        return StatisticsCollector(Aligner(self.ubm)), SupervectorExtractor(self.ubm)

    def embed(self, samples: Array, marks: Array) -> Array:
        """The unit vector of a recording's marked frames."""
        collect, extract = self._stages
        supervector = extract(collect(self.front_end.features(samples, marks)))
        vector: Array = self.nap.apply(supervector[None])[0]
        return vector

    def score(self, enrolment: Enrolment, test: Array, trials: Trials) -> Array:
        """Every model against one test vector, as score-cosine does with a cohort."""
        scorer = _UnitScorer(CosineScorer(None, enrolment).models.astype(np.float32))
        return score_trials(scorer, test[None], trials, self.cohort, self.cohort_top).values


@dataclass
class _UnitScorer:
    """Cosines of vectors that have length 1 already, so the large cohort is never copied."""

    models: Array

    def as_tests(self, vectors: Array) -> Array:
        return vectors

    as_models = as_tests

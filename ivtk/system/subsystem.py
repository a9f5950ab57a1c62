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
from ivtk.frontend.mfcc import MfccOptions, compute_mfcc
from ivtk.frontend.normalize import normalize_feats
from ivtk.frontend.speech import mark_speech, select_speech
from ivtk.frontend.temporal import append_deltas
from ivtk.ivector.alignment import Aligner
from ivtk.ivector.statistics import StatisticsCollector
from ivtk.ivector.supervector import SupervectorExtractor
from ivtk.ivector.ubm import Ubm
from ivtk.trials import Trials


@dataclass(frozen=True)
class FrontEnd:
    """compute-mfcc, detect-speech, append-deltas, select-speech and normalize-feats."""

    mfcc: MfccOptions
    vad_frames_context: int
    vad_proportion_threshold: float
    delta_order: int
    delta_window: int

    def __post_init__(self) -> None:
        if self.mfcc.dither or self.mfcc.htk_compat or not self.mfcc.sample_frequency:
            raise IvtkError("a system needs a --sample-frequency, no dither and no --htk-compat")

    @property
    def columns(self) -> int:
        return self.mfcc.num_ceps * (self.delta_order + 1)

    def features(self, samples: Array) -> Array:
        """One row for each frame of speech."""
        cepstra = compute_mfcc(samples, self.mfcc)
        marks = mark_speech(
            cepstra[:, 0], None, self.vad_frames_context, self.vad_proportion_threshold
        )
        speech = select_speech(append_deltas(cepstra, self.delta_order, self.delta_window), marks)
        if not len(speech):
            raise IvtkError("no speech was found, only silence or steady noise; check the audio")
        return normalize_feats(speech)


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

    def embed(self, samples: Array) -> tuple[Array, float]:
        """A recording's unit vector, and its seconds of speech."""
        collect, extract = self._stages
        feats = self.front_end.features(samples)
        vector = self.nap.apply(extract(collect(feats))[None])[0]
        return vector, len(feats) * self.front_end.mfcc.frame_shift / 1000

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

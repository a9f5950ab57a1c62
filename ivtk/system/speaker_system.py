"""Verification and identification with a trained system."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array
from ivtk.backend.calibration import DURATION, Calibration, Evidence
from ivtk.backend.discount import Discount
from ivtk.backend.enrolment import Enrolment
from ivtk.backend.open_set import posteriors
from ivtk.errors import IvtkError, blame
from ivtk.evaluation.costs import Cost
from ivtk.frontend.signature import log_bands, signature
from ivtk.frontend.snr import estimate_snr
from ivtk.frontend.speech import select_speech
from ivtk.io.audio import FULL_SCALE, Decoded, quantised, read_audio
from ivtk.io.streams import display_name
from ivtk.system.front_end import SpeechDetector
from ivtk.system.results import (
    Candidate,
    Identification,
    Quality,
    Verification,
    discount_warnings,
    quality_warnings,
    ratio_warnings,
)
from ivtk.system.storage import SNR, load_system
from ivtk.system.subsystem import Subsystem
from ivtk.trials import Trials


@dataclass(frozen=True)
class Recording:
    """All that scoring needs of one recording. Keep it to use the recording again."""

    vectors: tuple[Array, ...]  # one for each subsystem
    quality: Quality
    signature: Array  # empty for a system without a discount


# A file, a pair of mono samples and their rate, or the result of `analyse`.
Source: TypeAlias = str | os.PathLike[str] | tuple[Array, int] | Recording


class SpeakerSystem:
    """The mean score of several subsystems, calibrated, and discounted for shared conditions."""

    def __init__(
        self,
        subsystems: Sequence[Subsystem],
        detector: SpeechDetector,
        calibration: Calibration,
        discount: Discount | None = None,
    ) -> None:
        self.subsystems = subsystems
        self.detector = detector
        self.calibration = calibration
        self.discount = discount
        self.rate = round(detector.mfcc.sample_frequency)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "SpeakerSystem":
        return cls(*load_system(os.fspath(folder)))

    def analyse(self, source: Source, channel: int | None = None) -> Recording:
        """Audio without speech is an error."""
        if isinstance(source, Recording):
            return source
        if not isinstance(source, tuple):
            audio = read_audio(os.fspath(source), channel=channel)
            with blame(display_name(os.fspath(source))):
                return self.analyse(audio)
        samples = self._as_trained(np.asarray(source[0]), source[1], channel)
        marks = self.detector.marks(samples)
        quality = Quality(self.detector.seconds(marks), estimate_snr(samples, self.rate))
        vectors = tuple(part.embed(samples, marks) for part in self.subsystems)
        if self.discount is None:
            return Recording(vectors, quality, np.empty(0))
        bands = select_speech(log_bands(samples, self.detector.mfcc), marks)
        return Recording(vectors, quality, signature(bands))

    def verify(
        self, enroll: Sequence[Source], test: Source, cost: Cost | None = None
    ) -> Verification:
        """Is the test's speaker the one in all the enrolment recordings?"""
        cost = cost or Cost()
        trial = self.identify({"enrolment": enroll}, test)
        model = trial.candidates[0]
        posterior, _ = posteriors(np.array([model.llr]), cost.p_target)
        return Verification(
            llr=model.llr,
            same_speaker=model.llr >= cost.threshold,
            threshold=cost.threshold,
            posterior=float(posterior[0]),
            enroll=model.enroll,
            test=trial.test,
            warnings=trial.warnings + model.warnings,
        )

    def identify(
        self, speakers: Mapping[str, Sequence[Source]], test: Source, p_known: float = 0.5
    ) -> Identification:
        """Rank the speakers, who share the prior `p_known` equally. The rest is "unknown"."""
        lists = speakers.values()
        if not lists or any(isinstance(own, str | os.PathLike) or not own for own in lists):
            raise IvtkError("enrolment needs a list of one or more recordings for each speaker")
        if not 0 <= p_known <= 1:
            raise IvtkError(f"the prior {p_known} is no probability; give one from 0 to 1")
        sources = [test, *(source for own in lists for source in own)]
        probe, *analysed = parallel.ordered_map(self.analyse, sources)
        remaining = iter(analysed)
        models = [[next(remaining) for _ in own] for own in lists]
        qualities = [_pooled(model) for model in models]
        trials = Trials.all_pairs(list(speakers), ["test"])
        calibrated = self._llrs(trials, models, qualities, probe)
        llrs = self._discounted(calibrated, trials, models, probe)
        shares, unknown = posteriors(llrs, p_known)
        candidates = [
            Candidate(name, share, llr, quality, self._doubts(quality, llr, before))
            for name, share, llr, before, quality in zip(
                speakers,
                shares.tolist(),
                llrs.tolist(),
                calibrated.tolist(),
                qualities,
                strict=True,
            )
        ]
        candidates.sort(key=lambda candidate: -candidate.llr)
        return Identification(
            speaker=candidates[0].speaker if candidates[0].posterior > unknown else None,
            unknown_posterior=unknown,
            candidates=tuple(candidates),
            test=probe.quality,
            warnings=quality_warnings(self.calibration, "test", probe.quality),
        )

    def _as_trained(self, samples: Array, rate: int, channel: int | None) -> Array:
        """Mono, at the system's rate, and rounded to 16 bits as the recipe's audio is."""
        if samples.ndim not in (1, 2) or not (samples.dtype.kind == "f" or samples.dtype == "i2"):
            raise IvtkError("samples are floats or 16-bit integers, one row a frame; convert them")
        if samples.dtype.kind == "f":
            samples = samples.astype(np.float32, copy=False)
        signal = Decoded(samples[:, None] if samples.ndim == 1 else samples, rate).mono(channel)
        if rate < self.rate:
            raise IvtkError(f"the audio has {rate} Hz; the system needs {self.rate} Hz or more")
        return quantised(signal.at_rate(self.rate).samples)[:] / np.float32(FULL_SCALE)

    def _llrs(
        self,
        trials: Trials,
        models: list[list[Recording]],
        qualities: list[Quality],
        test: Recording,
    ) -> Array:
        members = [recording for model in models for recording in model]
        sizes = np.array([len(model) for model in models])
        weights = np.array([member.quality.speech_seconds for member in members])
        scores = []
        for number, subsystem in enumerate(self.subsystems):
            vectors = np.stack([member.vectors[number] for member in members])
            enrolment = Enrolment(vectors, sizes, weights)
            scores.append(subsystem.score(enrolment, test.vectors[number], trials))
        evidence = Evidence(
            trials,
            [np.mean(scores, axis=0)],
            self._terms("enroll", qualities),
            self._terms("test", [test.quality]),
        )
        return self.calibration.apply(evidence).astype(np.float64)

    def _discounted(
        self, llrs: Array, trials: Trials, models: list[list[Recording]], test: Recording
    ) -> Array:
        if self.discount is None:
            return llrs
        enrolment = Enrolment.of_models([np.stack([r.signature for r in own]) for own in models])
        return self.discount.apply(llrs, enrolment, test.signature[None], trials)

    def _terms(self, side: str, qualities: list[Quality]) -> dict[str, Array]:
        """The measures that the calibration weighs."""
        measures = {
            DURATION: np.array([quality.speech_seconds for quality in qualities]),
            SNR: np.array([quality.snr_db for quality in qualities]),
        }
        return {
            n: values for n, values in measures.items() if f"{side} {n}" in self.calibration.names
        }

    def _doubts(self, enroll: Quality, llr: float, undiscounted: float) -> tuple[str, ...]:
        beyond = ratio_warnings(self.calibration, llr) + discount_warnings(llr, undiscounted)
        return quality_warnings(self.calibration, "enroll", enroll) + beyond


def _pooled(recordings: Sequence[Recording]) -> Quality:
    """Durations add and SNRs average, as under calibrate-qmf's --enroll-map."""
    return Quality(
        sum(recording.quality.speech_seconds for recording in recordings),
        sum(recording.quality.snr_db for recording in recordings) / len(recordings),
    )

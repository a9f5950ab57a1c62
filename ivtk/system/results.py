"""What a system answers, and when the answer goes beyond what its calibration saw."""

import math
from dataclasses import dataclass

from ivtk.backend.calibration import DURATION, Calibration
from ivtk.system.storage import SNR


@dataclass(frozen=True)
class Quality:
    speech_seconds: float
    snr_db: float


@dataclass(frozen=True)
class Verification:
    llr: float  # natural logarithm of P(audio | same speaker) / P(audio | different speakers)
    same_speaker: bool
    threshold: float
    posterior: float  # of the same speaker, at the given prior
    enroll: Quality
    test: Quality
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Candidate:
    speaker: str
    posterior: float
    llr: float
    enroll: Quality
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Identification:
    speaker: str | None  # None where "unknown" is more probable than each candidate
    unknown_posterior: float
    candidates: tuple[Candidate, ...]  # the most probable first
    test: Quality
    warnings: tuple[str, ...]  # about the test


def quality_warnings(calibration: Calibration, side: str, quality: Quality) -> tuple[str, ...]:
    """`side` is enroll or test."""
    ranges = dict(zip(calibration.names, calibration.ranges.tolist(), strict=False))
    found = []
    for name, value, unit in (
        (DURATION, quality.speech_seconds, "s of speech"),
        (SNR, quality.snr_db, "dB SNR"),
    ):
        if (seen := ranges.get(f"{side} {name}")) is not None:
            low, high = seen
            if not low - 0.01 <= value <= high + 0.01:  # tables of qualities are rounded
                found.append(
                    f"the {'enrolment' if side == 'enroll' else side} has {value:.1f} {unit}, "
                    f"outside the {low:.1f} to {high:.1f} that the calibration saw"
                )
    return tuple(found)


def ratio_warnings(calibration: Calibration, llr: float) -> tuple[str, ...]:
    """N non-target trials cannot show a false-alarm rate below 1 / (N + 1), nor a ratio above
    N + 1. Target trials bound it from below in the same way."""
    low, high = -math.log1p(calibration.targets), math.log1p(calibration.nontargets)
    if low <= llr <= high:
        return ()
    return (
        f"the log ratio {llr:.1f} is beyond the {low:.1f} to {high:.1f} that the calibration's "
        f"{calibration.targets} target and {calibration.nontargets} non-target trials can support",
    )


def discount_warnings(llr: float, undiscounted: float) -> tuple[str, ...]:
    if undiscounted - llr < 0.1:
        return ()
    return (
        f"the log ratio was lowered from {undiscounted:.1f} to {llr:.1f}, as both sides share "
        "unusual noise, coding or filtering, which makes strangers sound alike",
    )

"""From samples to features, as the robust recipe's pipelines go."""

from dataclasses import dataclass

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.frontend.mfcc import MfccOptions, compute_mfcc
from ivtk.frontend.normalize import normalize_feats
from ivtk.frontend.speech import mark_speech, select_speech
from ivtk.frontend.temporal import append_deltas


@dataclass(frozen=True)
class SpeechDetector:
    """compute-mfcc and detect-speech. Its marks serve every subsystem."""

    mfcc: MfccOptions
    frames_context: int
    proportion_threshold: float

    def __post_init__(self) -> None:
        _check_repeatable(self.mfcc)

    def marks(self, samples: Array) -> Array:
        energy = compute_mfcc(samples, self.mfcc)[:, 0]
        marks = mark_speech(energy, None, self.frames_context, self.proportion_threshold)
        if not marks.any():
            raise IvtkError("no speech was found, only silence or steady noise; check the audio")
        return marks

    def seconds(self, marks: Array) -> float:
        return float(marks.sum()) * self.mfcc.frame_shift / 1000

    def fits(self, other: MfccOptions) -> bool:
        """Whether its marks are those of the other options' frames."""
        framing = ("sample_frequency", "frame_length", "frame_shift", "snip_edges", "convention")
        return all(getattr(self.mfcc, name) == getattr(other, name) for name in framing)


@dataclass(frozen=True)
class FrontEnd:
    """compute-mfcc, append-deltas, select-speech and normalize-feats."""

    mfcc: MfccOptions
    delta_order: int
    delta_window: int

    def __post_init__(self) -> None:
        _check_repeatable(self.mfcc)

    @property
    def columns(self) -> int:
        return self.mfcc.num_ceps * (self.delta_order + 1)

    def features(self, samples: Array, marks: Array) -> Array:
        """One row for each marked frame."""
        feats = append_deltas(compute_mfcc(samples, self.mfcc), self.delta_order, self.delta_window)
        return normalize_feats(select_speech(feats, marks))


def _check_repeatable(options: MfccOptions) -> None:
    if options.dither or not options.sample_frequency:
        raise IvtkError(
            "a system takes one rate and no dither; give --sample-frequency, --dither 0"
        )

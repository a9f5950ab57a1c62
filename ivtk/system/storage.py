"""A system on disk: a folder of model files that names nothing outside itself."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ivtk import parallel
from ivtk.backend.calibration import DURATION, Calibration
from ivtk.errors import IvtkError, located
from ivtk.io.models import load_model, save_model
from ivtk.io.outputs import Outputs
from ivtk.system.front_end import SpeechDetector
from ivtk.system.subsystem import Subsystem

SNR = "snr"
# Raise it when the way from audio to a score changes, since old calibrations then mislead.
METHOD_VERSION = 1
_MANIFEST = "manifest"
_TERMS = {"score 1"} | {f"{side} {name}" for side in ("enroll", "test") for name in (DURATION, SNR)}


@dataclass(frozen=True)
class Manifest:
    KIND: ClassVar[str] = "system"

    method_version: int
    subsystems: tuple[str, ...]  # the hash of each one's file
    detector: SpeechDetector
    calibration: Calibration


def save_system(
    outputs: Outputs,
    folder: str,
    parts: Sequence[tuple[Subsystem, str]],
    detector: SpeechDetector,
    calibration: Calibration,
) -> None:
    """Each part is a subsystem and the hash in its file's header."""
    factors = {factor for name in calibration.names for factor in name.split(" * ")}
    if unknown := sorted(factors - _TERMS):
        raise IvtkError(
            f"the calibration weighs '{unknown[0]}', which a system cannot measure; train it on "
            f"the averaged scores, with durations and a quality named {SNR}"
        )
    if not all(detector.fits(subsystem.front_end.mfcc) for subsystem, _ in parts):
        raise IvtkError(
            "the subsystems and the speech detector differ in their frames; "
            "give all the same sample frequency, frame length and frame shift"
        )
    os.makedirs(folder, exist_ok=True)
    for number, (subsystem, _) in enumerate(parts):
        save_model(outputs.open(_part_path(folder, number)), subsystem)
    manifest = Manifest(METHOD_VERSION, tuple(digest for _, digest in parts), detector, calibration)
    save_model(outputs.open(os.path.join(folder, _MANIFEST)), manifest)


def load_system(folder: str) -> tuple[list[Subsystem], SpeechDetector, Calibration]:
    folder = os.path.abspath(folder)  # never read as a pipe
    path = os.path.join(folder, _MANIFEST)
    if not os.path.isfile(path):
        raise located("this is no system; give the `system` folder of the robust recipe", folder)
    manifest, _ = load_model(path, Manifest)
    if manifest.method_version != METHOD_VERSION:
        raise located(
            f"it is a system of version {manifest.method_version} and this ivtk runs "
            f"{METHOD_VERSION}; train it again, or use the ivtk that made it",
            folder,
        )

    def load_part(number: int) -> Subsystem:
        subsystem, header = load_model(_part_path(folder, number), Subsystem)
        if header.hash != manifest.subsystems[number]:
            raise located(
                f"it is not the file that {path} lists; copy the whole system again",
                _part_path(folder, number),
            )
        return subsystem

    numbers = list(range(len(manifest.subsystems)))
    return list(parallel.ordered_map(load_part, numbers)), manifest.detector, manifest.calibration


def _part_path(folder: str, number: int) -> str:
    return os.path.join(folder, f"subsystem{number + 1}")

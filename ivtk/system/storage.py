"""A system on disk: a folder of model files that names nothing outside itself."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ivtk import parallel
from ivtk.backend.calibration import DURATION, Calibration
from ivtk.backend.discount import Discount
from ivtk.errors import IvtkError, located
from ivtk.frontend.signature import SIGNATURE_SIZE
from ivtk.io.models import load_model, save_model
from ivtk.io.outputs import Outputs
from ivtk.system.front_end import SpeechDetector
from ivtk.system.subsystem import Subsystem

SNR = "snr"
# Raise it when the way from audio to a score changes, since old calibrations then mislead.
METHOD_VERSION = 2
_RUNNABLE_VERSIONS = (1, 2)  # version 1 is version 2 without a discount
_MANIFEST = "manifest"
_TERMS = {"score 1"} | {f"{side} {name}" for side in ("enroll", "test") for name in (DURATION, SNR)}


@dataclass(frozen=True)
class Manifest:
    KIND: ClassVar[str] = "system"

    method_version: int
    subsystems: tuple[str, ...]  # the hash of each one's file
    detector: SpeechDetector
    calibration: Calibration
    discount: Discount | None = None


def save_system(
    outputs: Outputs,
    folder: str,
    parts: Sequence[tuple[Subsystem, str]],
    detector: SpeechDetector,
    calibration: Calibration,
    discount: Discount | None,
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
    if discount and len(discount.mean) + 1 != SIGNATURE_SIZE:
        raise IvtkError("the discount is not of signatures; train it on those of compute-signature")
    os.makedirs(folder, exist_ok=True)
    for number, (subsystem, _) in enumerate(parts):
        save_model(outputs.open(_part_path(folder, number)), subsystem)
    hashes = tuple(digest for _, digest in parts)
    manifest = Manifest(METHOD_VERSION, hashes, detector, calibration, discount)
    save_model(outputs.open(os.path.join(folder, _MANIFEST)), manifest)


def load_system(
    folder: str,
) -> tuple[list[Subsystem], SpeechDetector, Calibration, Discount | None]:
    folder = os.path.abspath(folder)  # never read as a pipe
    path = os.path.join(folder, _MANIFEST)
    if not os.path.isfile(path):
        raise located("this is no system; give the `system` folder of the robust recipe", folder)
    manifest, _ = load_model(path, Manifest)
    if manifest.method_version not in _RUNNABLE_VERSIONS:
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

    parts = list(parallel.ordered_map(load_part, range(len(manifest.subsystems))))
    return parts, manifest.detector, manifest.calibration, manifest.discount


def _part_path(folder: str, number: int) -> str:
    return os.path.join(folder, f"subsystem{number + 1}")

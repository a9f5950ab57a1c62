"""A trained system as one object, from audio to calibrated likelihood ratios."""

from ivtk.system.results import Identification, Quality, Verification
from ivtk.system.speaker_system import Recording, SpeakerSystem

__all__ = ["Identification", "Quality", "Recording", "SpeakerSystem", "Verification"]

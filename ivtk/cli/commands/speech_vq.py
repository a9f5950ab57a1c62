"""The command that finds speech in noisy audio."""

import click

from ivtk.cli.audio_options import AudioInput, mfcc_options
from ivtk.cli.command import Number, arguments, command
from ivtk.cli.run import Run
from ivtk.frontend.mfcc import MfccOptions
from ivtk.frontend.speech_vq import mark_speech_vq


@command("scp:wav.scp ark:vad.ark")
@mfcc_options("multicondition", framing_only=True)
@click.option(
    "--min-energy",
    type=Number(-300, 0),
    default=-75.0,
    help="No denoised frame below this many dB of full scale is speech.",
)
@arguments("wav_rspecifier", "marks_wspecifier")
def detect_speech_vq(
    run: Run,
    source: AudioInput,
    options: MfccOptions,
    min_energy: float,
    wav_rspecifier: str,
    marks_wspecifier: str,
) -> None:
    """Mark each frame 1 for speech or 0, with codebooks trained on the recording itself.

    The frames are those of compute-mfcc with the same preset and framing options.
    """
    source.write_arrays(
        run,
        lambda _, audio: mark_speech_vq(audio.samples[:], options.at_rate(audio.rate), min_energy),
        wav_rspecifier,
        marks_wspecifier,
    )

"""Commands that measure and reduce noise."""

import click

from ivtk.cli.audio_options import AudioInput, audio_options
from ivtk.cli.command import FRACTION, Number, arguments, command, flag
from ivtk.cli.run import Run
from ivtk.frontend import enhance, snr
from ivtk.io.audio import Signal
from ivtk.io.stored import gather
from ivtk.rows import Rows, locally


@command("scp:wav.scp ark:enhanced.ark")
@audio_options
@click.option(
    "--smoothing", type=FRACTION, default=0.98, help="Weight of the last frame in the prior SNR."
)
@click.option(
    "--min-prior-snr",
    type=Number(-60, 60),
    default=-15.0,
    help="In dB. A higher floor removes less noise, and distorts less.",
)
@flag("--raise-quiet", "Amplify output that peaks below -24 dB, to keep its precision.", True)
@arguments("wav_rspecifier", "wav_wspecifier")
def enhance_audio(
    run: Run,
    source: AudioInput,
    smoothing: float,
    min_prior_snr: float,
    raise_quiet: bool,
    wav_rspecifier: str,
    wav_wspecifier: str,
) -> None:
    """Reduce noise with a Wiener filter, tracking the noise by IMCRA."""

    def clean(_: str, audio: Signal) -> Rows:
        parts = enhance.enhanced_parts(audio.samples, audio.rate, smoothing, min_prior_snr)
        enhanced = gather(parts, audio.samples[:0])
        gain = enhance.fitting_gain(enhanced, raise_quiet)
        return enhanced if gain == 1 else locally(lambda part: part * gain, enhanced)

    source.write_audio(run, clean, wav_rspecifier, wav_wspecifier)


@command("scp:wav.scp utt2snr")
@audio_options
@arguments("wav_rspecifier", "utt2snr")
def estimate_snr(run: Run, source: AudioInput, wav_rspecifier: str, utt2snr: str) -> None:
    """Write `key dB` lines: the signal-to-noise ratio, estimated from the audio alone."""
    output = run.open(utt2snr)
    for key, ratio in source.map_long(
        run, lambda _, audio: snr.estimate_snr(*audio), wav_rspecifier
    ):
        output.write_text(f"{key} {ratio:.3f}\n")
        run.written += 1

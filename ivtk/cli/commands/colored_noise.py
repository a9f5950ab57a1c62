"""Generated noise."""

import click

from ivtk.arrays import rng_for
from ivtk.cli.command import COUNT, Number, arguments, command, require, seed_option
from ivtk.cli.run import Run
from ivtk.frontend.colored_noise import colored_noise
from ivtk.io.audio import Audio, encode_wav
from ivtk.io.audio_headers import MOST_RATE

_SLOPE = Number(-24, 24)


@command("--num-noises 3 ark:colored.ark")
@click.option("--num-noises", type=COUNT, default=40, help="Records to write.")
@click.option("--duration", type=Number(0.1, 600), default=15.0, help="Seconds in each.")
@click.option(
    "--sample-frequency", type=click.IntRange(100, MOST_RATE), default=8000, help="In Hz."
)
@click.option("--min-slope", type=_SLOPE, default=-6.0, help="dB an octave; -6 is brown noise.")
@click.option("--max-slope", type=_SLOPE, default=2.0, help="dB an octave; 0 is white noise.")
@click.option("--ripple", type=Number(0, 20), default=3.0, help="Deviation from the slope, dB.")
@seed_option
@arguments("wav_wspecifier")
def make_colored_noise(
    run: Run,
    num_noises: int,
    duration: float,
    sample_frequency: int,
    min_slope: float,
    max_slope: float,
    ripple: float,
    seed: int,
    wav_wspecifier: str,
) -> None:
    """Generate steady noises of random colour, as a table for add-noise."""
    require(min_slope <= max_slope, "--min-slope is above --max-slope; change either")
    writer = run.writer(wav_wspecifier)
    require(not writer.specifier.text, "audio has no text form; leave out the t option")
    length = round(duration * sample_frequency)
    for key in (f"colored-{number + 1}" for number in range(num_noises)):
        rng = rng_for(seed, key)
        slope = rng.uniform(min_slope, max_slope)
        samples = colored_noise(length, sample_frequency, slope, ripple, rng)
        writer.write_encoded(key, encode_wav(Audio(samples, sample_frequency)))

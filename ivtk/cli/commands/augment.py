"""Commands that change the speed, the room or the channel of audio."""

import click

from ivtk.arrays import Array, rng_for
from ivtk.cli.audio_options import AudioInput, audio_options
from ivtk.cli.command import Number, arguments, command, require, seed_option
from ivtk.cli.run import Run
from ivtk.frontend import augment
from ivtk.io.audio import Signal

_tables = arguments("wav_rspecifier", "wav_wspecifier")
_RT60 = Number(0.01, 10)
_DECIBELS = Number(-40, 40)


@command("--factor 1.1 scp:wav.scp ark:faster.ark")
@click.option("--factor", type=Number(0.25, 4), required=True, help="Above 1 is faster and higher.")
@audio_options
@_tables
def perturb_speed(
    run: Run, factor: float, source: AudioInput, wav_rspecifier: str, wav_wspecifier: str
) -> None:
    """Change speed, pitch and formants together, as a tape would. The sample rate stays."""
    source.write_audio(
        run,
        lambda _, a: augment.perturb_speed(a.samples[:], factor),
        wav_rspecifier,
        wav_wspecifier,
    )


@command("scp:wav.scp ark:reverberant.ark")
@click.option("--min-rt60", type=_RT60, default=0.1, help="Least seconds to decay by 60 dB.")
@click.option("--max-rt60", type=_RT60, default=0.7, help="Most seconds to decay by 60 dB.")
@click.option("--min-drr", type=_DECIBELS, default=0.0, help="Least direct-to-reverberant dB.")
@click.option("--max-drr", type=_DECIBELS, default=15.0, help="Most direct-to-reverberant dB.")
@seed_option
@audio_options
@_tables
def add_reverb(
    run: Run,
    min_rt60: float,
    max_rt60: float,
    min_drr: float,
    max_drr: float,
    seed: int,
    source: AudioInput,
    wav_rspecifier: str,
    wav_wspecifier: str,
) -> None:
    """Put each utterance in a random, synthetic room. Its length, timing and power stay."""
    require(min_rt60 <= max_rt60, "--min-rt60 is above --max-rt60; change either")
    require(min_drr <= max_drr, "--min-drr is above --max-drr; change either")

    def reverberate(key: str, audio: Signal) -> Array:
        rng = rng_for(seed, f"{key} room")
        rt60, ratio = rng.uniform((min_rt60, min_drr), (max_rt60, max_drr))
        response = augment.room_response(audio.rate, rt60, ratio, rng)
        return augment.apply_response(audio.samples[:], response)

    source.write_audio(run, reverberate, wav_rspecifier, wav_wspecifier)


@command("scp:wav.scp ark:filtered.ark")
@click.option(
    "--max-low-freq", type=Number(0, 1e5), default=300.0, help="Highest low edge of the band, Hz."
)
@click.option(
    "--min-high-freq",
    type=Number(100, 1e6),
    default=3000.0,
    help="Lowest high edge of the band, Hz.",
)
@click.option("--ripple", type=Number(0, 20), default=4.0, help="Deviation of the equaliser, dB.")
@seed_option
@audio_options
@_tables
def filter_channel(
    run: Run,
    max_low_freq: float,
    min_high_freq: float,
    ripple: float,
    seed: int,
    source: AudioInput,
    wav_rspecifier: str,
    wav_wspecifier: str,
) -> None:
    """Give each utterance random band limits and equalisation. Length, timing and power stay."""
    require(max_low_freq < min_high_freq, "--max-low-freq must be below --min-high-freq; lower it")

    def transmit(key: str, audio: Signal) -> Array:
        rng = rng_for(seed, f"{key} channel")
        nyquist = audio.rate / 2
        low, high = rng.uniform((0, min(min_high_freq, nyquist)), (max_low_freq, nyquist))
        response = augment.channel_response(audio.rate, low, high, ripple, rng)
        return augment.apply_response(audio.samples[:], response, delay=len(response) // 2)

    source.write_audio(run, transmit, wav_rspecifier, wav_wspecifier)

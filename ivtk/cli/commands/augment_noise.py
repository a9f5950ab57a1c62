"""Commands that add recorded noise."""

import dataclasses
import functools
import os
from collections.abc import Callable

import click

from ivtk.arrays import Array, rng_for
from ivtk.cli.audio_options import AudioInput, audio_options, unsegmented_audio_options
from ivtk.cli.command import Number, arguments, command, require, seed_option
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.frontend import noise
from ivtk.io.audio import Audio, Signal, encode_wav
from ivtk.io.audio_tables import parse_segments
from ivtk.io.datadir import DataDir, read_data_dir, write_data_dir
from ivtk.io.records import check_key

_STALE_TABLES = ("feats.scp", "vad.scp", "cmvn.scp", "utt2snr")
_snr_option = click.option(
    "--snr",
    type=Number(-100, 200),
    multiple=True,
    required=True,
    help="In dB. If repeated, each key gets one of them at random.",
)


def _mixer(
    run: Run, noise_rspecifier: str, snrs: tuple[float, ...], seed: int
) -> Callable[[str, Signal], Array]:
    noises = dict(AudioInput(channel=0).map(run, lambda _, audio: audio, noise_rspecifier))
    names = sorted(noises)
    run.read = 0  # the counts are of the speech

    @functools.cache
    def resampled(name: str, rate: int) -> Array:
        return noises[name].at_rate(rate, allow_upsample=True).samples

    def mix(key: str, signal: Signal) -> Array:
        audio = signal.whole()
        snr = sorted(snrs)[rng_for(seed, key).integers(len(snrs))]
        rng = rng_for(seed, f"{key} {snr:g}")
        name = names[rng.integers(len(names))]
        level = noise.speech_level(*audio)
        if level == noise.SILENT_LEVEL:
            run.log(f"{key} is silent, so its speech level is taken as {level:g} dB")
        with blame(f"noise {name}"):
            require(len(resampled(name, audio.rate)), "it is too short; leave it out")
            excerpt = noise.noise_excerpt(resampled(name, audio.rate), len(audio.samples), rng)
            return noise.add_noise(audio.samples, excerpt, audio.rate, snr, level)

    return mix


@command("--snr 6 scp:noise.scp scp:wav.scp ark:noisy.ark")
@_snr_option
@seed_option
@audio_options
@arguments("noise_rspecifier", "wav_rspecifier", "wav_wspecifier")
def add_noise(
    run: Run,
    snr: tuple[float, ...],
    seed: int,
    source: AudioInput,
    noise_rspecifier: str,
    wav_rspecifier: str,
    wav_wspecifier: str,
) -> None:
    """Add a random excerpt of a random noise, at an SNR as FaNT defines it.

    That is the active speech level (P.56) less the noise level, both in the telephone band (G.712).
    """
    source.write_audio(
        run, _mixer(run, noise_rspecifier, snr, seed), wav_rspecifier, wav_wspecifier
    )


@command("--snr 6 --suffix -6dB scp:noise.scp data data_6dB")
@_snr_option
@click.option("--suffix", required=True, help="Text to put after each utterance and recording id.")
@seed_option
@unsegmented_audio_options
@arguments("noise_rspecifier", "data_dir", "out_dir")
def add_noise_data(
    run: Run,
    snr: tuple[float, ...],
    suffix: str,
    seed: int,
    source: AudioInput,
    noise_rspecifier: str,
    data_dir: str,
    out_dir: str,
) -> None:
    """Make a noisy copy of a data directory, with its audio in OUT_DIR/wav.ark.

    Noise is added to whole recordings, as add-noise does. Speakers stay the same, utt2orig links
    each copy to its original, and tables of features are left out.
    """
    data = read_data_dir(data_dir)
    check_key(f"id{suffix}")
    require("wav.scp" in data.tables, f"{data_dir} has no wav.scp; give a directory of audio")
    same = os.path.realpath(data_dir) == os.path.realpath(out_dir)
    require(not same, f"{out_dir} is also the input; name another directory")
    tables = {name: table for name, table in data.tables.items() if name not in _STALE_TABLES}
    tables.setdefault("utt2orig", {key: key for key in data.utt2spk})
    if "segments" in tables:
        path = os.path.join(data_dir, "segments")
        recordings = parse_segments(tables["segments"].items(), path).values()
        if any(segment.channel for segments in recordings for segment in segments):
            # One mono recording cannot serve two channels, so each segment becomes a recording.
            source = dataclasses.replace(source, segments=path)
            tables = {n: t for n, t in tables.items() if not n.startswith(("segments", "reco2"))}
    noisy = DataDir(tables | {"wav.scp": {}}).renamed(lambda key: key + suffix)

    mix = _mixer(run, noise_rspecifier, snr, seed)
    os.makedirs(out_dir, exist_ok=True)
    archive = run.open(os.path.abspath(os.path.join(out_dir, "wav.ark")))
    run.remove_first(os.path.join(out_dir, "wav.scp"))
    for key, record in source.map_long(
        run,
        lambda key, audio: encode_wav(Audio(mix(key, audio), audio.rate)),
        f"scp:{os.path.join(data_dir, 'wav.scp')}",
    ):
        archive.write_text(f"{key}{suffix} ")
        noisy.tables["wav.scp"][key + suffix] = f"{archive.name}:{archive.size}"
        archive.write(record)
        run.written += 1
    write_data_dir(run, out_dir, noisy)

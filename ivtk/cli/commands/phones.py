"""Commands for the phonetic content of short cuts."""

import importlib.util
import math

import click

from ivtk import parallel
from ivtk.cli.audio_options import AudioInput, channel_option, segments_option
from ivtk.cli.command import POSITIVE, PROBABILITY, arguments, command, require
from ivtk.cli.run import Run
from ivtk.errors import located
from ivtk.frontend import phones
from ivtk.io.lists import read_lines
from ivtk.io.streams import display_name


@command("scp:wav.scp decoded.ctm")
@segments_option
@channel_option
@click.option("--beam", type=PROBABILITY, default=1e-10, help="Smaller is wider and slower.")
@arguments("wav_rspecifier", "ctm")
def decode_phones(
    run: Run, segments: str | None, channel: int, beam: float, wav_rspecifier: str, ctm: str
) -> None:
    """Write a CTM file of English phones. Needs the `phones` extra.

    The model expects wideband speech. Narrowband audio is upsampled, and decoded less well.
    """
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    missing = "pocketsphinx is not installed; run pip install 'ivtk[phones]'"
    require(importlib.util.find_spec("pocketsphinx"), missing)
    output = run.open(ctm)
    source = AudioInput(segments, channel, phones.DECODER_RATE, allow_upsample=True)
    # The decoder holds the GIL, so each thread hands its recording to a process.
    with ProcessPoolExecutor(parallel.thread_count(), get_context("spawn")) as pool:
        for key, decoded in source.map(
            run,
            lambda _, audio: pool.submit(phones.decode_phones, audio.samples, beam).result(),
            wav_rspecifier,
        ):
            output.write_text("".join(f"{key} 1 {s:.2f} {d:.2f} {p}\n" for s, d, p in decoded))
            if decoded:
                run.written += 1
            else:
                run.skip(key, "too short to hold a phone")


def _read_ctm(name: str) -> dict[str, list[tuple[float, float, str]]]:
    """By recording; where a recording has several channels, by `recording-channel`."""
    sides: dict[str, dict[str, list[tuple[float, float, str]]]] = {}
    for number, line in read_lines(name):
        if line.startswith(";;"):
            continue
        try:
            recording, channel, first, length, phone = line.split()[:5]
            start, seconds = float(first), float(length)
        except ValueError:
            start = seconds = math.nan
        if not (0 <= start < math.inf and 0 <= seconds < math.inf):
            raise located(
                f"line {number}: found '{line[:60]}'; "
                "write `recording channel start seconds phone`",
                display_name(name),
            )
        sides.setdefault(recording, {}).setdefault(channel, []).append((start, seconds, phone))
    return {
        recording if len(channels) == 1 else f"{recording}-{channel}": timed
        for recording, channels in sides.items()
        for channel, timed in channels.items()
    }


@command("phones.ctm counts.tsv")
@click.option(
    "--duration",
    type=POSITIVE,
    multiple=True,
    default=(2, 5, 10, 20, 40),
    help="Seconds of speech in a cut. Repeatable.",
)
@arguments("ctm", "counts_tsv")
def count_phones(run: Run, duration: tuple[float, ...], ctm: str, counts_tsv: str) -> None:
    """Count each phone in the first seconds of each recording's speech, and in all of it.

    The columns are `recording duration phone count`. Silence and noises are left out first. A
    recording has no rows for a duration that its speech does not reach.
    """
    output = run.open(counts_tsv)
    output.write_text("recording\tduration\tphone\tcount\n")
    for recording, timed in run.counted(sorted(_read_ctm(ctm).items()), display_name(ctm)):
        cuts = phones.count_phones(timed, duration)
        for label, counts in cuts.items():
            for phone, count in sorted(counts.items()):
                output.write_text(f"{recording}\t{label}\t{phone}\t{count}\n")
        if cuts["full"]:
            run.written += 1
        else:
            run.skip(recording, "no speech")

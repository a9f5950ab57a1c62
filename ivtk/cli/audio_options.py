"""What the commands that read audio share: their options, and the loop over utterances."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import click

from ivtk.cli.command import COUNT, FRACTION, NON_NEGATIVE, NUMBER, POSITIVE, Number, flag
from ivtk.cli.loop import map_records
from ivtk.cli.run import Run, table_length
from ivtk.errors import IvtkError, located
from ivtk.frontend.mfcc import PRESETS, WINDOWS, MfccOptions
from ivtk.io.audio import Audio, Signal, wav_record
from ivtk.io.audio_headers import MOST_RATE
from ivtk.io.audio_tables import Recording, Segment, read_recordings, read_segments
from ivtk.io.specifiers import parse_rspecifier
from ivtk.io.tables import table_name

if TYPE_CHECKING:
    from ivtk.rows import Rows

T = TypeVar("T")
Callback: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Callback], Callback]

# The size of a pipe's output is unknown, so each pipe gets a thread's batch to itself.
_PIPE_BYTES = 1 << 30


@dataclasses.dataclass(frozen=True)
class AudioInput:
    """How a table of recordings becomes mono utterances."""

    segments: str | None = None
    channel: int = -1
    sample_frequency: float | None = None
    allow_upsample: bool = False
    allow_downsample: bool = True
    min_duration: float = 0

    @property
    def chosen_channel(self) -> int | None:
        return None if self.channel < 0 else self.channel

    def resampled(self, audio: Signal) -> Signal:
        if not self.allow_downsample and 0 < (self.sample_frequency or 0) < audio.rate:
            raise IvtkError(
                f"the audio has {audio.rate} Hz, not {self.sample_frequency:g}; "
                "give --allow-downsample, or change --sample-frequency"
            )
        return audio.at_rate(self.sample_frequency, self.allow_upsample)

    def map(
        self, run: Run, function: Callable[[str, Audio], T], rspecifier: str
    ) -> Iterator[tuple[str, T]]:
        """`function` of each utterance, held whole."""
        return self.map_long(run, lambda key, signal: function(key, signal.whole()), rspecifier)

    def map_long(
        self, run: Run, function: Callable[[str, Signal], T], rspecifier: str
    ) -> Iterator[tuple[str, T]]:
        """`function` of each utterance, on all threads. A recording is decoded once."""
        segments = read_segments(self.segments) if self.segments else None
        permissive = parse_rspecifier(rspecifier).permissive
        name = table_name(rspecifier)

        def process(key: str, recording: Recording) -> list[tuple[str, T]] | IvtkError:
            try:
                decoded = recording.decode()
            except IvtkError as error:
                if permissive:
                    return error
                raise
            results = []
            for segment in segments[key] if segments else [Segment(key)]:
                try:
                    channel = self.chosen_channel if segment.channel is None else segment.channel
                    audio = decoded.mono(channel, segment.span(len(decoded.samples), decoded.rate))
                    if len(audio.samples) < self.min_duration * audio.rate:
                        run.skip(segment.key, f"it is shorter than {self.min_duration:g} s")
                        continue
                    results.append((segment.key, function(segment.key, self.resampled(audio))))
                except IvtkError as error:
                    if segments:
                        raise located(error, str(self.segments), segment.key) from None
                    raise
            return results

        total = len(segments) if segments else table_length(rspecifier)
        recordings = run.counted(read_recordings(rspecifier, segments, run.skip), name, total)
        processed = False
        for key, results in map_records(
            process, recordings, name, lambda r: r.encoded.nbytes if r.encoded else _PIPE_BYTES
        ):
            if isinstance(results, IvtkError):
                run.skip(key, str(results))
            else:
                processed |= bool(results)
                yield from results
        if not processed:
            raise located("no recording could be read; see the messages above", name)

    def write_arrays(
        self,
        run: Run,
        function: Callable[[str, Signal], Rows],
        rspecifier: str,
        wspecifier: str,
        compress: bool = False,
    ) -> None:
        """The whole body of a command from audio to vectors or matrices."""
        writer = run.writer(wspecifier, compress)
        writer.write_all(self.map_long(run, lambda k, s: writer.encode(function(k, s)), rspecifier))

    def write_audio(
        self, run: Run, function: Callable[[str, Signal], Rows], rspecifier: str, wspecifier: str
    ) -> None:
        """The whole body of a command from audio to new samples at the same rate."""
        writer = run.writer(wspecifier)
        if writer.specifier.text:
            raise IvtkError(f"{wspecifier}: audio has no text form; leave out the t option")
        writer.write_all(
            self.map_long(run, lambda k, s: wav_record(Signal(function(k, s), s.rate)), rspecifier)
        )


segments_option = click.option(
    "--segments", metavar="FILE", help="Cut the recordings: `utterance recording start end` lines."
)
channel_option = click.option(
    "--channel",
    type=click.IntRange(min=-1),
    default=-1,
    help="The channel to use: 0 is the first, and -1 expects mono.",
)
_CUTTING_OPTIONS: list[Decorator] = [
    segments_option,
    click.option("--min-duration", type=NON_NEGATIVE, help="List and skip shorter utterances."),
]
_INPUT_OPTIONS: list[Decorator] = [
    channel_option,
    click.option(
        "--sample-frequency",
        type=Number(100, MOST_RATE),
        help="Resample to this many Hz first.  [default: the preset's, or else unchanged]",
    ),
    flag("--allow-upsample", "Accept audio below the sample frequency."),
    flag("--allow-downsample", "Accept audio above the sample frequency.", True),
]
_FRAMING_OPTIONS: list[Decorator] = [
    click.option("--frame-length", type=POSITIVE, help="Milliseconds in a frame."),
    click.option("--frame-shift", type=POSITIVE, help="Milliseconds from frame to frame."),
    flag("--snip-edges", "Whole frames only; if false, the edges are mirrored.", None),
]
_CEPSTRUM_OPTIONS: list[Decorator] = [
    click.option("--dither", type=NON_NEGATIVE, help="Deviation of added noise, in 16-bit steps."),
    flag("--remove-dc-offset", "Subtract each frame's mean.", None),
    click.option("--preemphasis-coefficient", type=FRACTION, help="0 turns pre-emphasis off."),
    click.option("--window-type", type=click.Choice(list(WINDOWS)), help="Shape of the window."),
    click.option("--blackman-coeff", type=FRACTION, help="Constant of the Blackman window."),
    flag("--round-to-power-of-two", "Pad frames to a power of two.", None),
    click.option("--num-mel-bins", type=COUNT, help="Number of triangular filters."),
    click.option("--frequency-scale", type=click.Choice(["mel", "linear"]), help="Their spacing."),
    click.option("--low-freq", type=NON_NEGATIVE, help="Low edge of the filters, in Hz."),
    click.option("--high-freq", type=NUMBER, help="High edge; 0 or less counts from Nyquist."),
    click.option("--num-ceps", type=COUNT, help="Number of columns, with column 0."),
    flag("--use-energy", "Put log energy in column 0, in place of c0.", None),
    flag("--raw-energy", "Measure energy before pre-emphasis and the window.", None),
    click.option("--energy-floor", type=NON_NEGATIVE, help="Least energy, before the log."),
    click.option("--cepstral-lifter", type=NON_NEGATIVE, help="0 turns liftering off."),
    flag("--htk-compat", "Move column 0 to the end, as HTK does.", None),
]


def _gather(options: list[Decorator], gather: Callable[[dict[str, Any]], None]) -> Decorator:
    """Add options, whose values `gather` replaces with one object."""

    def decorate(function: Callback) -> Callback:
        @functools.wraps(function)
        def gathered(run: Run, **values: Any) -> None:
            gather(values)
            function(run, **values)

        decorated: Callback = gathered
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _pop_fields(values: dict[str, Any], kind: Any) -> dict[str, Any]:
    given = {field.name: values.pop(field.name, None) for field in dataclasses.fields(kind)}
    return {name: value for name, value in given.items() if value is not None}


def _gather_input(values: dict[str, Any]) -> None:
    values["source"] = AudioInput(**_pop_fields(values, AudioInput))


# Each gives the command `source`, an AudioInput.
audio_options = _gather(_CUTTING_OPTIONS + _INPUT_OPTIONS, _gather_input)
unsegmented_audio_options = _gather(_INPUT_OPTIONS, _gather_input)


def mfcc_options(default_preset: str, framing_only: bool = False) -> Decorator:
    """Gives the command `source`, and `options`: the preset with the user's changes."""

    def gather(values: dict[str, Any]) -> None:
        changes = _pop_fields(values, MfccOptions)
        options = dataclasses.replace(PRESETS[values.pop("preset")], **changes)
        values.update(options=options, sample_frequency=options.sample_frequency)
        _gather_input(values)

    preset: Decorator = click.option(
        "--preset",
        type=click.Choice(list(PRESETS)),
        default=default_preset,
        help="Defaults of the other options: those of either paper, of Kaldi without dither, "
        "or of python-speech-features.",
    )
    own = _FRAMING_OPTIONS if framing_only else _FRAMING_OPTIONS + _CEPSTRUM_OPTIONS
    return _gather([preset, *_CUTTING_OPTIONS, *_INPUT_OPTIONS, *own], gather)

"""A trained system's ratios when both sides of each trial get a distortion that it never saw."""

import argparse
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from benchmarks.timing import show, show_header
from ivtk import parallel
from ivtk.arrays import Array, rng_for
from ivtk.evaluation.costs import Cost, Criteria
from ivtk.evaluation.metrics import evaluate
from ivtk.evaluation.tally import SortedScores
from ivtk.frontend import augment, enhance, noise
from ivtk.io.audio import read_audio
from ivtk.io.lists import invert, read_entries, read_map
from ivtk.io.trial_files import read_key
from ivtk.system import SpeakerSystem

RATE = 8000
Distortion = Callable[[Array, np.random.Generator], Array]


def added(snr: float, make: Distortion) -> Distortion:
    """`make` gets the times of the samples."""
    return lambda x, rng: noise.add_noise(
        x, make(np.arange(len(x)) / RATE, rng).astype("f4"), RATE, snr
    )


def filtered(order: int, hertz: float | list[float], kind: str) -> Distortion:
    return lambda x, _: signal.sosfilt(signal.butter(order, hertz, kind, fs=RATE, output="sos"), x)


def coded(container: str, codec: str, level: float | None = None) -> Distortion:
    def through(x: Array, _: object) -> Array:
        file = BytesIO()
        soundfile.write(
            file, x / (2 * abs(x).max()), RATE, codec, format=container, compression_level=level
        )
        return soundfile.read(BytesIO(file.getvalue()))[0]

    return through


ROOM = augment.room_response(RATE, 0.5, 3, np.random.default_rng(5))
DISTORTIONS: dict[str, Distortion] = {
    "None": lambda x, _: x,
    "White noise at 15 dB": added(15, lambda times, rng: rng.standard_normal(len(times))),
    "A buzz of 100 Hz at 15 dB": added(15, lambda times, _: times * 100 % 1 - 0.5),
    "A tone of 1700 Hz at 20 dB": added(20, lambda times, _: np.sin(2 * np.pi * 1700 * times)),
    "Band of 300 to 3400 Hz": filtered(6, [300, 3400], "bandpass"),
    "Low-pass at 2500 Hz": filtered(10, 2500, "lowpass"),
    "One room, RT60 0.5 s": lambda x, _: augment.apply_response(x, ROOM),
    "GSM 06.10": coded("WAV", "GSM610"),
    "MP3 at a very low rate": coded("MP3", "MPEG_LAYER_III", 0.95),
    "A tenth of the samples clipped": lambda x, _: x.clip(*np.quantile(x, [0.05, 0.95])),
    "`enhance-audio`": lambda x, _: enhance.enhance(x, RATE),
    "IMA ADPCM": coded("WAV", "IMA_ADPCM"),
    "Vorbis at its lowest quality": coded("OGG", "VORBIS", 1.0),
    "High-pass at 700 Hz": filtered(8, 700, "highpass"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("trial_set", type=Path, help="with enroll, test/utt2cond and trials")
    parser.add_argument("--condition", default="20s", help="of the tests to use")
    given = parser.parse_args()
    system, folder = SpeakerSystem.load(given.system), given.trial_set
    plain = SpeakerSystem(system.subsystems, system.detector, system.calibration)
    conditions, key = read_map(f"{folder}/test/utt2cond"), read_key(f"{folder}/trials")
    wanted = np.array([conditions[test] == given.condition for test in key.trials.tests])
    key = key.select(wanted[key.trials.test_index])
    members = invert(read_map(f"{folder}/enroll/utt2spk"))
    files = {
        k: f for side in ("enroll", "test") for k, f in read_entries(f"{folder}/{side}/wav.scp")
    }
    used = [*key.trials.tests, *(k for model in key.trials.models for k in members[model])]

    def figures(scorer: SpeakerSystem, recordings: dict) -> list[str]:
        models = {model: [recordings[k] for k in members[model]] for model in key.trials.models}
        ranked = parallel.ordered_map(
            lambda test: scorer.identify(models, recordings[test]), key.trials.tests
        )
        rows = [{each.speaker: each.llr for each in result.candidates} for result in ranked]
        llrs = np.array([[row[model] for model in models] for row in rows])
        llrs = llrs[key.trials.test_index, key.trials.model_index]
        cllr = evaluate(SortedScores.of(llrs, key.labels), ["cllr"], Criteria())["cllr"]
        accepted = llrs >= Cost().threshold
        return [
            f"{cllr:.2f}",
            *(f"{100 * accepted[kind].mean():.1f}" for kind in (~key.is_target, key.is_target)),
        ]

    columns = ("Cllr", "Strangers accepted %", "Targets accepted %")
    show_header("Both sides", *columns, *(f"{name}, no discount" for name in columns))
    for name, distort in DISTORTIONS.items():

        def analyse(k: str, distort: Distortion = distort) -> object:
            return system.analyse(
                (distort(read_audio(files[k], RATE).samples, rng_for(0, k)), RATE)
            )

        recordings = dict(zip(used, parallel.ordered_map(analyse, used), strict=True))
        show(name, *figures(system, recordings), *figures(plain, recordings))


if __name__ == "__main__":
    main()

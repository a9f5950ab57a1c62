"""The papers' full sizes, and growth with the input, on synthetic vectors and features."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks import timing
from benchmarks.timing import measure, show, show_header
from ivtk.corpus import voices
from ivtk.io.audio import Audio, encode_wav

MODELS, TESTS, KNOWN_TESTS = 1155, 28_548, 20_763
DURATIONS = "--enroll-dur model.dur --test-dur test.dur"


def timed(name: str, line: str) -> timing.Cost:
    cost = measure(line)
    show(name, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}")
    return cost


def trials() -> None:
    rng = np.random.default_rng(0)
    timing.save_embeddings("train", np.arange(43_119) % 2000, 200)
    timing.save_embeddings("model", np.arange(MODELS), 200, 1)
    speakers = np.append(np.arange(KNOWN_TESTS) % MODELS, 2000 + np.arange(TESTS - KNOWN_TESTS))
    timing.save_embeddings("test", speakers, 200, 2)
    for side, count in (("model", MODELS), ("test", TESTS)):
        lines = (f"{side}{n:06d} {rng.uniform(5, 300):.1f}\n" for n in range(count))
        Path(f"{side}.dur").write_text("".join(lines))
    measure("""train-plda ark:train.ark train.utt2spk plda; mkdir -p enroll tests
        cp model.utt2spk enroll/utt2spk; cp test.utt2spk tests/utt2spk
        ivtk make-spk2utt model.utt2spk spk2utt; ivtk make-trials --open-set enroll tests ark:key""")
    qualities = f"--enroll-map spk2utt {DURATIONS}"
    show_header(f"{MODELS * TESTS:,} trials", "Seconds", "Peak MB")
    costs = [
        timed(line.split()[0], line)
        for line in (
            "score-plda --enroll-map spk2utt plda ark:model.ark ark:test.ark all ark:scores",
            f"calibrate-qmf {qualities} ark:scores ark:key qmf",
            f"apply-calibration {qualities} qmf ark:scores ark:llrs",
            "compound-llr ark:llrs ark:compound",
            "compute-cprimary ark:compound ark:key",
            "compute-metrics ark:compound ark:key",
        )
    ]
    show("all", f"{sum(c.seconds for c in costs):.1f}", f"{max(c.megabytes for c in costs):.0f}")


def extractors() -> None:
    rng = np.random.default_rng(1)
    feats = ((f"u{n:04d}", rng.standard_normal((1500, 60), np.float32)) for n in range(10_000))
    timing.save("ark,scp:feats.ark,feats.scp", feats)
    measure("""head -n 1000 feats.scp >1000.scp; cp feats.scp 10000.scp
        for size in 1024 2048; do train-ubm --num-gauss $size --num-iters 1 --num-frames 100000 scp:1000.scp $size.ubm; done
        acc-stats 1024.ubm scp:1000.scp ark:small.stats""")
    show_header("15 s recordings; 2048 Gaussians and rank 400 unless stated", "Seconds", "Peak MB")
    for count in (1000, 10_000):
        timed(f"acc-stats, {count}", f"acc-stats 2048.ubm scp:{count}.scp ark:{count}.stats")
    for count in (1000, 10_000):
        line = f"train-ivector --ivector-dim 400 --num-iters 1 2048.ubm ark:{count}.stats extractor"
        timed(f"train-ivector, one pass, {count}", line)
    for count in (1000, 10_000):
        timed(f"extract-ivector, {count}", f"extract-ivector extractor ark:{count}.stats ark:out")
    timed(
        "train-ivector, 1024 Gaussians, rank 600, five passes, 1000",
        "train-ivector --ivector-dim 600 --num-iters 5 1024.ubm ark:small.stats wide.extractor",
    )


def long_recordings() -> None:
    rng = np.random.default_rng(2)
    minute = voices.speak(voices.Voice.draw(rng, True), 60, 8000, rng)
    show_header("One recording", "Seconds", "Peak MB")
    for minutes in (60, 180, 600):
        Path("long.wav").write_bytes(encode_wav(Audio(np.tile(minute, minutes), 8000)))
        Path("long.scp").write_text("long long.wav\n")
        timed(
            f"{minutes} minutes, audio to features",
            """enhance-audio scp:long.scp ark:- | compute-mfcc ark:- ark:mfcc; detect-speech ark:mfcc ark:marks
            append-deltas ark:mfcc ark:- | select-speech ark:- ark:marks ark:- | warp-feats ark:- ark:long""",
        )
        timed(f"{minutes} minutes, acc-stats", "acc-stats 2048.ubm ark:long ark:out")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    timing.enter(parser.parse_args().work)
    trials()
    extractors()
    long_recordings()

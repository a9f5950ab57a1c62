"""Every pipeline command on one small record and on awkward large inputs, and the Python API."""

import argparse
import shutil
from pathlib import Path

import numpy as np

from benchmarks import timing
from benchmarks.timing import measure, show, show_header
from ivtk.corpus import voices
from ivtk.io.audio import Audio, encode_wav

UTTERANCES = 100_000
REPEAT_SECONDS = 8
MFCC = "--sample-frequency=8000 --num-ceps=20"
# Each line reads and writes files named after the size of its input: one or many.
PER_RECORD = [
    (f"compute-mfcc --preset kaldi {MFCC} scp:N.wav.scp ark:N.mfcc", f"compute-mfcc-feats --dither=0 {MFCC} scp:N.wav.scp ark:k"),
    ("detect-speech ark:N.mfcc ark,scp:N.marks,N.marks.scp", ""),
    ("detect-speech --method kaldi ark:N.mfcc ark:out", "compute-vad ark:N.mfcc ark:k"),
    ("append-deltas ark:N.mfcc ark,scp:N.feats,N.scp", "add-deltas ark:N.mfcc ark:k"),
    ("select-speech --skip-silent ark:N.feats ark:N.marks ark:out", "select-voiced-frames ark:N.feats scp:N.marks.scp ark:k || true"),
    ("normalize-feats --center --cmn-window 300 ark:N.feats ark:out", "apply-cmvn-sliding --center=true --cmn-window=300 ark:N.feats ark:k"),
    ("warp-feats ark:N.feats ark:out", ""),
    ("filter-rasta ark:N.mfcc ark:out", ""),
    ("truncate-feats --duration 0.5 ark:N.feats ark:out", ""),
    ("copy-table 'scp:shuf N.scp |' ark:out", "copy-feats 'scp:shuf N.scp |' ark:k"),
    ("acc-stats ubm ark:N.feats ark:N.stats", "gmm-global-get-post --n=20 --min-post=0.025 dubm ark:N.feats ark:k"),
    ("extract-ivector extractor ark:N.stats ark:N.ivectors", ""),
    ("copy-table ark:N.ivectors ark,t:N.text", "copy-vector ark:N.ivectors ark,t:k"),
    ("copy-table 'ark:cat N.text |' ark:out", "copy-vector 'ark:cat N.text |' ark:k"),
    ("apply-transform transform ark:N.ivectors ark:out", ""),
    ("synth-ivectors --num-copies 2 covariance ark:N.ivectors ark:out", ""),
    ("score-plda plda ark:N.ivectors ark:N.ivectors N.key N.scores", "ivector-plda-scoring kaldi.plda ark:N.ivectors ark:N.ivectors 'cut -d\" \" -f1,2 N.key |' k"),
    ("score-cosine ark:N.ivectors ark:N.ivectors N.key out", ""),
    ("compute-metrics N.scores N.key", ""),
    ("calibrate-linear N.scores N.key N.calibration", ""),
    ("apply-calibration N.calibration N.scores out", ""),
    ("enhance-audio scp:N.wav.scp ark:out", ""),
    ("detect-speech-vq scp:N.wav.scp ark:out", ""),
    ("add-noise --snr 6 scp:one.wav.scp scp:N.wav.scp ark:out", ""),
    ("copy-audio scp:N.wav.scp ark:out", "wav-copy scp:N.wav.scp ark:k"),
    ("compute-audio-durations scp:N.wav.scp out", "wav-to-duration scp:N.wav.scp ark,t:k"),
    ("estimate-snr scp:N.wav.scp out", ""),
    ("perturb-speed --factor 0.9 scp:N.wav.scp ark:out", ""),
    ("add-reverb scp:N.wav.scp ark:out", ""),
    ("filter-channel scp:N.wav.scp ark:out", ""),
    ("compute-durations ark:N.marks out", ""),
    ("split-feats --duration 0.5 ark:N.feats ark:out", ""),
    ("acc-ubm ubm ark:N.feats out", "gmm-global-acc-stats dubm ark:N.feats k"),
    ("acc-extractor extractor ark:N.stats out", ""),
    ("merge-scores N.scores out", ""),
    ("average-scores N.scores N.scores out", ""),
    ("compute-signature --frame-length 25 scp:N.wav.scp 'ark:detect-speech --method kaldi ark:N.mfcc ark:- |' ark:out", ""),
    ("extract-supervector ubm ark:N.stats ark:- >/dev/null", ""),
    ("apply-nap nap ark:N.ivectors ark:out", ""),
    ("average-vectors ark:N.ivectors N.data/utt2spk ark:out", "ivector-mean ark:N.data/spk2utt ark:N.ivectors ark:k"),
    ("score-four-cov four-cov ark:N.ivectors ark:N.ivectors N.key out", ""),
    ("ivtk info ark:N.feats", ""),
    ("ivtk validate-data N.data", ""),
    ("ivtk split-data --nj 2 N.data N.split", ""),
    ("ivtk split-list --nj 2 N.wav.scp N.lists", ""),
    ("ivtk combine-data N.data N.data N.combined", ""),
    ("ivtk plot-det N.scores N.key out.png", ""),
    ("ivtk make-report N.scores N.key out.html", ""),
]  # fmt: skip
API = """
from ivtk.frontend.mfcc import PRESETS, compute_mfcc
from ivtk.frontend.temporal import append_deltas
from ivtk.io.audio import read_audio
from ivtk.io.models import load_model
from ivtk.ivector.alignment import Aligner
from ivtk.ivector.extractor import Extractor, Projector
from ivtk.ivector.statistics import StatisticsCollector
from ivtk.ivector.ubm import Ubm
import sys
collect = StatisticsCollector(Aligner(load_model("ubm", Ubm)[0]))
files = (line.split()[1] for line in open(sys.argv[1]))
feats = (append_deltas(compute_mfcc(read_audio(f).samples, PRESETS["duration"])) for f in files)
Projector(load_model("extractor", Extractor)[0]).extract(collect.of_each(feats))
"""


def prepare(utterances: int) -> None:
    rng = np.random.default_rng(0)
    for number in range(200):
        speech = voices.speak(voices.Voice.draw(rng, number % 2 == 0), 1, 8000, rng)
        Path(f"{number}.wav").write_bytes(encode_wav(Audio(speech, 8000)))
    for name, count in (("one", 2), ("some", 2000), ("many", utterances)):
        Path(f"{name}.wav.scp").write_text("".join(f"u{n} {n % 200}.wav\n" for n in range(count)))
        Path(f"{name}.data").mkdir(exist_ok=True)
        shutil.copy(f"{name}.wav.scp", f"{name}.data/wav.scp")
        Path(f"{name}.data/utt2spk").write_text("".join(f"u{n} s{n // 10}\n" for n in range(count)))
        measure(f"ivtk fix-data {name}.data")
        # A sparse list: every utterance is a model, with up to ten tests.
        pairs = {
            (m, t)
            for m in range(count)
            for t in [m, (m + 1) % count, *rng.integers(count, size=8).tolist()]
        }
        lines = (f"u{m} u{t} {'target' if m == t else 'nontarget'}\n" for m, t in pairs)
        Path(f"{name}.key").write_text("".join(lines))
    Path("utt2spk").write_text("".join(f"u{n} s{n % 150}\n" for n in range(2000)))
    Path("api.py").write_text(API)
    measure(f"""compute-mfcc --preset kaldi {MFCC} scp:some.wav.scp ark:- | append-deltas ark:- ark:f
        train-ubm --num-gauss 256 --num-iters 1 ark:f ubm; acc-stats ubm ark:f ark:s; ivtk export-kaldi ubm dubm
        train-ivector --ivector-dim 100 --num-iters 1 ubm ark:s extractor; extract-ivector extractor ark:s ark:v
        train-plda ark:v utt2spk plda; train-transform ark:v transform; estimate-dur-cov ark:v utt2spk covariance
        train-nap --rank 10 ark:v utt2spk nap; train-four-cov ark:v utt2spk ark:v utt2spk four-cov
        ivtk export-kaldi --transform mat plda kaldi.plda""")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=UTTERANCES)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    timing.enter(given.work)
    prepare(given.utterances)
    print(f"ivtk --help: {measure('ivtk --help', budget=2).seconds:.3f} s")
    show_header(
        "Command", "Two records, s", f"{given.utterances:,} of 1 s, s", "Peak MB", "Kaldi, s"
    )
    for line, kaldi in [*PER_RECORD, ("python api.py N.wav.scp", "")]:
        small = measure(line.replace("N.", "one."), budget=1)
        large = measure(line.replace("N.", "many."), budget=REPEAT_SECONDS)
        comparable = kaldi and shutil.which("copy-feats")
        theirs = comparable and measure(kaldi.replace("N.", "many."), budget=REPEAT_SECONDS)
        measure("rm -f out k")
        show(
            "`" + line.replace("N.", "").replace("|", r"\|") + "`",
            *(f"{small.seconds:.2f}", f"{large.seconds:.1f}", f"{large.megabytes:.0f}"),
            f"{theirs.seconds:.1f}" if theirs else "",
        )


if __name__ == "__main__":
    main()

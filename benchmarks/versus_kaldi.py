"""ivtk beside Kaldi, stage by stage, as whole processes on one core and on all of them."""

import argparse
import json
import math
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import timing
from benchmarks.timing import ALL_CORES, measure, output_of, show, show_header
from ivtk.corpus.folders import audio_files
from ivtk.io.audio import Audio, encode_wav, read_audio
from ivtk.io.tables import read_table, read_vectors

C, D, R = 2048, 60, 400
RATE, SECONDS, RECORDINGS = 8000, 20, 927
UBM_FRAMES, EXTRACTED = 200_000, 300
PACKED = R * (R + 1) // 2
MFCC = "--sample-frequency=8000 --high-freq=3700 --num-ceps=20 --snip-edges=false"
# Kaldi's programs without a thread option get one process for each core, as its scripts do.
EACH = """each() { for j in $(seq $CORES); do sed -n "$j~${CORES}p" $1 >part$j.scp; eval "$2" & p="$p $!"; done
for j in $p; do wait $j; done; p=; }
"""
ALIGN = (
    "each some.scp 'gmm-global-get-post --n=20 --min-post=0.025 k.ubm scp:part$j.scp ark:$j.post'"
)
UNMEASURED = timing.Cost(math.nan, math.nan)
POSTERIORS = '"ark:cat $(seq -f %g.post $CORES | xargs) |"'


class Stage(NamedTuple):
    name: str
    kaldi: str
    ivtk: str
    prepare: str = ""
    operations: float = 0  # of the matrix products that the stage cannot do without


def stages(frames: int) -> list[Stage]:
    aligning = frames * 4 * D * C
    inferring = C * D * R * R + EXTRACTED * 2 * C * (PACKED + D * R)
    sides = "ark:model.ark ark:test.ark trials"
    return [
        Stage(
            "MFCC",
            f"each wav.scp 'compute-mfcc-feats --dither=0 {MFCC} scp:part$j.scp ark:k$j.mfcc'",
            f"compute-mfcc --preset kaldi {MFCC} scp:wav.scp ark:i.mfcc",
        ),
        Stage(
            "Audio to features",
            f"""each wav.scp 'compute-mfcc-feats {MFCC} scp:part$j.scp ark:k$j.mfcc
            compute-vad --vad-energy-threshold=5.5 ark:k$j.mfcc ark:k$j.vad
            add-deltas --delta-window=3 ark:k$j.mfcc ark:- |
            apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- |
            select-voiced-frames ark:- ark,s,cs:k$j.vad ark:k$j.feats'""",
            """compute-mfcc scp:wav.scp ark:i.mfcc; detect-speech ark:i.mfcc ark:i.vad
            append-deltas ark:i.mfcc ark:- | select-speech --skip-silent ark:- ark:i.vad ark:- |
            warp-feats ark:- ark:i.feats""",
        ),
        Stage(
            "UBM training",
            f"gmm-global-init-from-feats --num-threads=$CORES --num-frames={UBM_FRAMES} "
            f"--num-iters=10 --num-gauss={C} --num-gauss-init={C // 2} ark:ubm.feats k.ubm",
            f"train-ubm --num-gauss {C} --num-iters 5 ark:ubm.feats i.ubm",
            operations=UBM_FRAMES * 4 * D * C * (5 + 3 * 2 / 3),
        ),
        Stage(
            "Statistics and an extractor pass",
            f"""{ALIGN}
            ivector-extractor-acc-stats --num-threads=$CORES --compute-auxf=false \
              --update-variances=false k0.ie scp:some.scp {POSTERIORS} k.acc
            ivector-extractor-est --num-threads=$CORES k0.ie k.acc k1.ie""",
            f"""acc-stats i.ubm scp:some.scp ark:i.stats
            train-ivector --ivector-dim {R} --num-iters 1 i.ubm ark:i.stats i.ie""",
            f"ivector-extractor-init --ivector-dim={R} --use-weights=false "
            "'gmm-global-to-fgmm k.ubm - |' k0.ie",
            aligning + 2 * inferring + EXTRACTED * R**3 + C * (R**3 / 3 + 3 * D * R * R),
        ),
        Stage(
            "Features to i-vectors",
            f"""{ALIGN}
            ivector-extract --num-threads=$CORES k1.ie scp:some.scp {POSTERIORS} ark:k.ivectors""",
            "acc-stats i.ubm scp:some.scp ark:- | extract-ivector i.ie ark:- ark:i.ivectors",
            operations=aligning + inferring + EXTRACTED * R**3 / 3,
        ),
        Stage(
            "LDA and PLDA training",
            """ivector-compute-lda --dim=200 ark:train.ark ark:train.utt2spk k.lda
            ivector-compute-plda ark:train.spk2utt ark:train.ark k.plda""",
            "train-plda --lda-dim 200 ark:train.ark train.utt2spk i.plda",
        ),
        Stage(
            "Scoring 2 million trials",
            """each trials 'ivector-plda-scoring k.plda ark:model.ark ark:test.ark part$j.scp k$j.scores'""",
            f"score-plda i.plda {sides} i.scores",
        ),
    ]


def prepare(speech: Path) -> int:
    """Write the inputs, and return the frames that the extractor stages see."""
    Path("wav").mkdir(exist_ok=True)
    lines = []
    for path in audio_files(speech):
        samples = read_audio(str(path), RATE, channel=0).samples
        for start in range(0, len(samples) - RATE * SECONDS + 1, RATE * SECONDS):
            name = f"r{len(lines):04d}"
            piece = Audio(samples[start : start + RATE * SECONDS], RATE)
            Path(f"wav/{name}.wav").write_bytes(encode_wav(piece))
            lines.append(f"{name} wav/{name}.wav\n")
        if len(lines) >= RECORDINGS:
            break
    if len(lines) < 2 * EXTRACTED:
        sys.exit(f"{speech} must hold 3.5 hours of speech, in files of {SECONDS} s or more")
    Path("wav.scp").write_text("".join(lines[:RECORDINGS]))
    measure(f"""compute-mfcc --preset kaldi {MFCC} scp:wav.scp ark:mfcc
        detect-speech --method kaldi --vad-energy-threshold=5.5 ark:mfcc ark:vad
        append-deltas --delta-window=3 ark:mfcc ark:- |
        normalize-feats --center=true --cmn-window=300 ark:- ark:- |
        select-speech ark:- ark:vad ark,scp:feats.ark,feats.scp
        head -n {EXTRACTED} feats.scp >some.scp; tail -n 30 feats.scp >held-out.scp
        head -n -60 feats.scp >seen.scp""")
    seen = np.concatenate([matrix for _, matrix in read_table("scp:seen.scp")])
    timing.save("ark:ubm.feats", [("all", np.random.default_rng(0).permutation(seen)[:UBM_FRAMES])])
    timing.save_embeddings("train", np.arange(72_200) // 19, 200)
    timing.save_embeddings("model", np.arange(1000), 200, 1)
    timing.save_embeddings("test", np.arange(2000), 200, 2)
    pairs = (f"model{m:06d} test{t:06d}\n" for m in range(1000) for t in range(2000))
    Path("trials").write_text("".join(pairs))
    measure("ivtk make-spk2utt train.utt2spk train.spk2utt")
    return sum(len(matrix) for _, matrix in read_table("scp:some.scp"))


def show_checks() -> None:
    """That the speed is not bought with accuracy."""
    measure("ivtk export-kaldi i.ubm exported.ubm")
    for name, model in (("Kaldi", "k.ubm"), ("ivtk", "exported.ubm")):
        measure(f"gmm-global-get-frame-likes {model} scp:held-out.scp ark:likes")
        mean = np.concatenate([likes for _, likes in read_table("ark:likes")]).mean()
        print(f"Held-out log-likelihood a frame, by Kaldi, of {name}'s UBM: {mean:.3f}")
    measure("""ivtk import-kaldi k.ubm imported.ubm; ivtk import-kaldi --ubm imported.ubm k1.ie imported.ie
        acc-stats imported.ubm scp:some.scp ark:- | extract-ivector imported.ie ark:- ark:imported""")
    ours, theirs = (read_vectors(f"ark:{name}")[1] for name in ("imported", "k.ivectors"))
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    cosine = ((ours * theirs).sum(axis=1) / norms).min()
    print(f"Least cosine of Kaldi's float64 i-vectors with ivtk's, from one model: {cosine:.6f}")


def compare_stages(speech: Path, only_ivtk: bool) -> None:
    frames, rate = prepare(speech), timing.product_rate()
    print(f"Float32 product rate of one core: {rate / 1e9:.0f} GFLOP/s")
    show_header(
        "Stage", "Cores", "Kaldi s", "ivtk s", "Ratio", "Kaldi MB", "ivtk MB", "Of product rate"
    )
    for stage in stages(frames):
        if stage.prepare and not only_ivtk:
            measure(stage.prepare)
        for cores in sorted({1, len(ALL_CORES)}):
            ours = measure(stage.ivtk, cores, budget=20)
            theirs = UNMEASURED if only_ivtk else measure(EACH + stage.kaldi, cores, budget=20)
            share = stage.operations / (ours.seconds * rate * cores)
            show(
                *(stage.name, cores, f"{theirs.seconds:.2f}", f"{ours.seconds:.2f}"),
                f"{theirs.seconds / ours.seconds:.1f}",
                *(f"{theirs.megabytes:.0f}", f"{ours.megabytes:.0f}"),
                f"{share:.0%}" if share else "",
            )
    if not only_ivtk:
        print()
        show_checks()


def best_eers(task: Path, part: str, work: str) -> dict[str, float]:
    """Each condition's lowest EER among a system's back ends."""
    conditions, key = (shlex.quote(str(task / part / name)) for name in ("test/utt2cond", "trials"))
    results = [
        json.loads(output_of(f"compute-metrics --json --by {conditions} {scores} {key}"))["by"]
        for scores in Path(work).glob(f"scores-*.{part}")
    ]
    return {name: min(result[name]["eer"] for result in results) for name in results[0]}


def compare_systems(task: Path, kaldi_system: Path) -> None:
    """The whole task, on all cores."""
    rows = []
    for name, script in {"Kaldi": kaldi_system, "ivtk": Path(__file__).parent / "task.sh"}.items():
        shutil.rmtree(name, ignore_errors=True)
        cost = measure(shlex.join(["bash", str(script), str(task), name]))
        for part in ("dev", "eval"):
            eers = best_eers(task, part, name)
            rows.append(
                [name, f"{cost.seconds:.0f}", part, *(f"{100 * e:.2f}" for e in eers.values())]
            )
    show_header("System", "Seconds", "Set", *(f"EER %, {condition}" for condition in eers))
    for row in rows:
        show(*row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, help="a folder with 5 hours of real speech")
    parser.add_argument("--task", type=Path, help="a task folder, for the whole-system timing")
    parser.add_argument("--kaldi-system", type=Path, help="Kaldi's script: SCRIPT TASK WORK")
    parser.add_argument("--only-ivtk", action="store_true", help="leave Kaldi out, to profile")
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    if not (given.speech or given.task) or bool(given.task) != bool(given.kaldi_system):
        parser.error("give --speech, or --task with --kaldi-system, or all three")
    if not (given.only_ivtk or shutil.which("ivector-extract")):
        parser.error("put Kaldi's programs on PATH")
    speech, task, system = (
        p and p.absolute() for p in (given.speech, given.task, given.kaldi_system)
    )
    timing.enter(given.work)
    if speech:
        compare_stages(speech, given.only_ivtk)
    if task:
        compare_systems(task, system)


if __name__ == "__main__":
    main()

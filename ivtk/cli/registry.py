"""Every command, by stage. A command's module is imported only when the command is used."""

import importlib
from typing import NamedTuple

import click


class Entry(NamedTuple):
    name: str
    module: str  # in ivtk.cli.commands; the function is the name with underscores
    summary: str


STAGES: dict[str, list[Entry]] = {
    "Whole systems": [
        Entry("demo", "recipes", "Run both papers' recipes on generated voices"),
        Entry("run-recipe", "recipes", "Run an installed recipe"),
        Entry("copy-recipes", "recipes", "Copy the recipes out for editing"),
        Entry("verify", "system", "Say whether two recordings have the same speaker"),
        Entry("identify", "system", "Rank enrolled speakers for a recording"),
        Entry("pack-subsystem", "system_packing", "Store a front end with its models"),
        Entry("pack-system", "system_packing", "Write the system that verify reads"),
    ],
    "Data": [
        Entry("copy-table", "tables", "Copy, convert, index or subset a table"),
        Entry("make-data", "data", "Write a data directory for a folder of audio"),
        Entry("validate-data", "data", "Check a data directory"),
        Entry("fix-data", "data", "Sort a data directory and drop incomplete entries"),
        Entry("subset-data", "data", "Write part of a data directory"),
        Entry("combine-data", "data", "Join data directories"),
        Entry("gather-task", "excerpts", "Copy a task without its eval labels"),
        Entry("sample-segments", "excerpts", "List random excerpts of each utterance"),
        Entry("split-data", "data", "Split a data directory for parallel jobs"),
        Entry("split-list", "data", "Split an scp for parallel jobs"),
        Entry("make-spk2utt", "data", "Turn utt2spk into spk2utt"),
        Entry("make-utt2spk", "data", "Turn spk2utt into utt2spk"),
        Entry("make-trials", "protocol", "Write a key from speaker labels"),
        Entry("expand-trials", "protocol", "Repeat trials for the cuts of each test"),
        Entry("info", "info", "Describe a table or a model"),
    ],
    "Audio": [
        Entry("copy-audio", "audio", "Decode, cut and resample audio into WAV records"),
        Entry("join-audio", "audio", "Join audio files into one WAV"),
        Entry("compute-audio-durations", "audio", "List the seconds of each recording or segment"),
        Entry("enhance-audio", "audio_quality", "Reduce noise with a Wiener filter"),
        Entry("estimate-snr", "audio_quality", "Estimate signal-to-noise ratios"),
        Entry("add-noise", "augment_noise", "Add recorded noise at an SNR"),
        Entry("add-noise-data", "augment_noise", "Make a noisy copy of a data directory"),
        Entry("make-colored-noise", "colored_noise", "Generate steady noises of random colour"),
        Entry("perturb-speed", "augment", "Change speed and pitch together"),
        Entry("add-reverb", "augment", "Add the reverberation of random rooms"),
        Entry("filter-channel", "augment", "Apply random band limits and equalisation"),
        Entry("decode-phones", "phones", "Decode English phones into a CTM file"),
        Entry("count-phones", "phones", "Count the phones in cuts of each duration"),
    ],
    "Features": [
        Entry("compute-mfcc", "features_mfcc", "Compute cepstra from audio"),
        Entry("detect-speech", "speech", "Mark speech frames by their energy"),
        Entry("select-speech", "speech", "Keep the frames marked as speech"),
        Entry("append-deltas", "features", "Append time derivatives"),
        Entry("normalize-feats", "features", "Normalise means and variances"),
        Entry("warp-feats", "features", "Warp features to a normal distribution"),
        Entry("filter-rasta", "features", "Apply the RASTA filter"),
        Entry("compute-durations", "features_cuts", "List the seconds of features or speech marks"),
        Entry("truncate-feats", "features_cuts", "Cut features to exact durations"),
        Entry("split-feats", "features_cuts", "Split features into near-equal pieces"),
        Entry("detect-speech-vq", "speech_vq", "Mark speech frames in noisy audio"),
    ],
    "I-vectors": [
        Entry("train-ubm", "ubm", "Train a diagonal UBM"),
        Entry("acc-stats", "ivectors", "Compute Baum-Welch statistics"),
        Entry("train-ivector", "ivectors", "Train an i-vector extractor"),
        Entry("extract-ivector", "ivectors", "Extract i-vectors from statistics"),
        Entry("extract-supervector", "supervectors", "Extract supervectors from statistics"),
        Entry("acc-ubm", "ubm", "Accumulate one job's share of a UBM pass"),
        Entry("update-ubm", "ubm", "Finish a UBM pass"),
        Entry("init-extractor", "ivectors", "Start an extractor for sharded training"),
        Entry("acc-extractor", "ivectors", "Accumulate one job's share of an extractor pass"),
        Entry("update-extractor", "ivectors", "Finish an extractor pass"),
        Entry("sum-accs", "ubm", "Add accumulators"),
    ],
    "Back end": [
        Entry("train-transform", "plda", "Train LDA, centring, whitening and length normalisation"),
        Entry("apply-transform", "plda", "Apply a trained transform"),
        Entry("train-plda", "plda", "Train PLDA, with its preprocessing"),
        Entry("adapt-plda", "plda", "Adapt PLDA to an unlabelled domain"),
        Entry("train-four-cov", "four_covariance", "Train PLDA for long against short speech"),
        Entry("train-nap", "supervectors", "Train a nuisance attribute projection"),
        Entry("apply-nap", "supervectors", "Shrink the nuisance directions of vectors"),
        Entry("average-vectors", "supervectors", "Average each speaker's vectors"),
        Entry("score-plda", "scoring", "Score trials with PLDA"),
        Entry("score-cosine", "scoring", "Score trials by cosine"),
        Entry("score-four-cov", "scoring", "Score trials with four-covariance PLDA"),
        Entry("average-scores", "scoring", "Fuse systems with equal weights"),
        Entry("merge-scores", "scoring", "Join, subset or convert score files"),
        Entry("estimate-dur-cov", "duration", "Estimate the covariance that truncation adds"),
        Entry("synth-ivectors", "duration", "Synthesize short-duration i-vectors"),
        Entry("measure-ivectors", "duration", "Tabulate i-vector length by duration"),
    ],
    "Calibration": [
        Entry("calibrate-linear", "calibration", "Train a linear calibration or fusion"),
        Entry("calibrate-qmf", "calibration", "Train a calibration with quality measures"),
        Entry("apply-calibration", "calibration", "Turn scores into log-likelihood ratios"),
        Entry("compute-signature", "discount", "Summarise each recording's conditions"),
        Entry("train-discount", "discount", "Learn which shared conditions are unusual"),
        Entry("apply-discount", "discount", "Lower ratios where both sides share those"),
        Entry("compound-llr", "calibration", "Turn simple ratios into compound ones"),
    ],
    "Evaluation": [
        Entry("compute-metrics", "metrics", "Print the EER, detection costs and Cllr"),
        Entry("compute-cprimary", "metrics", "Print the Cprimary of NIST SRE 2012"),
        Entry("tabulate-results", "results", "Tabulate many systems' metrics, with intervals"),
        Entry("format-table", "results", "Align or pivot a table of results"),
        Entry("plot-det", "plots", "Draw DET curves with their operating points"),
        Entry("plot-scores", "plots", "Draw score distributions"),
        Entry("plot-tippett", "plots", "Draw a Tippett plot"),
        Entry("plot-bayes-error", "plots", "Draw the normalised Bayes error at every prior"),
        Entry("plot-error-by", "plots", "Draw error against duration, SNR or condition"),
        Entry("plot-phones", "plots", "Draw phone counts against duration"),
        Entry("plot-durations", "plots", "Draw a histogram of active frames"),
        Entry("make-report", "report", "Write a self-contained HTML report"),
    ],
    "Kaldi and NIST": [
        Entry("import-kaldi", "kaldi", "Convert a Kaldi UBM, extractor, transform or PLDA"),
        Entry("export-kaldi", "kaldi", "Write a UBM, transform or PLDA for Kaldi"),
        Entry("import-sre12-enroll", "nist", "Read an SRE12 enrolment map"),
        Entry("import-sre12-test", "nist", "Read an SRE12 key or index"),
        Entry("export-sre12", "nist", "Write scores in NIST's form"),
    ],
    "Jobs and recipes": [
        Entry("run-jobs", "jobs", "Run a job array locally, on Slurm or by a launcher"),
        Entry("make-protocol", "protocol", "Write an open-set task from a corpus"),
        Entry("prepare-task", "protocol", "Check and count a task for a recipe"),
        Entry("make-demo-corpus", "demo_corpus", "Generate synthetic voices and noise"),
        Entry("split-settings", "recipes", "Merge and check a recipe's settings"),
        Entry("fingerprint-inputs", "recipes", "Print a digest of a recipe's inputs"),
        Entry("lock-folder", "recipes", "Keep a second run out of a work folder"),
        Entry("list-versions", "info", "Print the versions of ivtk and its libraries"),
        Entry("download-librispeech", "librispeech", "Download LibriSpeech's dev and test parts"),
    ],
}
COMMANDS = {entry.name: entry for entries in STAGES.values() for entry in entries}


def load(name: str) -> click.Command:
    module = importlib.import_module(f"ivtk.cli.commands.{COMMANDS[name].module}")
    command: click.Command = getattr(module, name.replace("-", "_"))
    return command

#!/usr/bin/env bash
# What each step adds, on dev, for the first subsystem of a finished run with the default copies.
# usage: compare.sh WORK UTT2COND   (the conditions of the dev tests) -> WORK/compare/results.tsv
recipe_dir=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source "$recipe_dir/../steps/common.sh"
[[ $# == 2 && -f $1/results.tsv && -f $2 ]] || die "give a finished work folder and dev's utt2cond"
conditions=$(absolute "$2")
cd "$1"
mkdir -p compare
sed 's/^/dev-test-/' "$conditions" >compare/utt2cond
read -r name _ <<<"$(setting subsystems)"
ubm=models/$name/ubm key=results/dev.key systems=()
framing=(--sample-frequency "$(setting sample-frequency)" --frame-length "$(setting frame-length)"
  --frame-shift "$(setting frame-shift)")

# features WAV_SCP MARKS_RSPECIFIER
features() {
  ivtk compute-mfcc "$(conf compute-mfcc)" "$(conf "compute-mfcc.$name")" "${framing[@]}" \
    "scp:$1" ark:- | ivtk append-deltas "$(conf "append-deltas.$name")" ark:- ark:- |
    ivtk select-speech --skip-silent ark:- "$2" ark:- | ivtk normalize-feats ark:- ark:-
}

# score SYSTEM VECTORS COMMAND...
score() {
  systems+=("$1 ark:compare/$1")
  "${@:3}" --enroll-map speech/spk2utt --enroll-weights speech/utt2dur \
    "ark:compare/$2" "ark:compare/$2" $key "ark:compare/$1"
}

# projected SYSTEM PATTERN [OPTION...]: NAP from the training copies whose ids match.
projected() {
  grep -e "$2" speech/train.utt2spk >compare/utt2spk
  ivtk train-nap "$(conf train-nap)" "${@:3}" ark:compare/train.super compare/utt2spk compare/nap
  ivtk apply-nap compare/nap ark:compare/dev.super ark:compare/dev.projected
  score "$1" dev.projected ivtk score-cosine
}

grep '^dev-' speech/scored.scp | grep -v -e '-altered-1 ' >compare/dev.scp
cp speech/train.scp compare/train.scp
for part in train dev; do
  features "compare/$part.scp" scp:speech/marks.scp |
    ivtk acc-stats "$ubm" ark:- "ark:compare/$part.stats"
  ivtk extract-supervector "$ubm" "ark:compare/$part.stats" "ark:compare/$part.super"
done

# The long side of four-covariance PLDA: the training recordings, in pieces of a minute.
ivtk compute-mfcc "$(conf compute-mfcc.speech)" "${framing[@]}" scp:audio/train/wav.scp ark:- |
  ivtk detect-speech "$(conf detect-speech)" ark:- ark:compare/marks
features audio/train/wav.scp ark:compare/marks |
  ivtk split-feats --duration 60 --frame-shift "$(setting frame-shift)" \
    --cut2utt compare/piece2utt ark:- ark:- | ivtk acc-stats "$ubm" ark:- ark:compare/long.stats
compose compare/piece2utt audio/train/utt2spk | sed 's/$/-speed1.0/' >compare/long.utt2spk

ivtk train-ivector --ivector-dim 200 --num-iters 5 "$ubm" ark:compare/train.stats compare/extractor
for part in train dev long; do
  ivtk extract-ivector compare/extractor "ark:compare/$part.stats" "ark:compare/$part.ivectors"
done
ivtk train-plda --smoothing 0.3 ark:compare/train.ivectors speech/train.utt2spk compare/plda
score ivector-plda dev.ivectors ivtk score-plda compare/plda
ivtk train-four-cov --smoothing 0.3 ark:compare/long.ivectors compare/long.utt2spk \
  ark:compare/train.ivectors speech/train.utt2spk compare/four-cov
score ivector-four-cov dev.ivectors ivtk score-four-cov compare/four-cov

score supervector dev.super ivtk score-cosine
projected nap-clean '-speed1.0-copy1-' --rank 100 # too few excerpts for the full rank
projected nap-copies '-speed1.0-'
projected nap-speeds ''
systems+=("s-norm ark:scores/$name" "fusion ark:scores/mean" "calibration ark:calibration/qmf"
  "discount calibration/llrs")

{
  row system test scores key utt2cond condition
  for system in "${systems[@]}"; do
    cut -d' ' -f2 compare/utt2cond | sort -u | while read -r condition; do
      row "${system% *}" "$condition" "${system#* }" $key compare/utt2cond "$condition"
    done
  done
} >compare/manifest.tsv
ivtk tabulate-results --columns eer,cllr compare/manifest.tsv compare/results.tsv
rm compare/*.{stats,super,projected}
ivtk format-table --rows system --columns test --cell '{eer:pct}' compare/results.tsv -

#!/usr/bin/env bash
# Audio to scores with Kaldi's front end: 512 Gaussians, rank 200, noisy copies in the back end.
# usage: task.sh TASK WORK   ->   WORK/scores-<back end>.{dev,eval}
set -euo pipefail
task=$(realpath "$1")
mkdir -p "$2"
cd "$2"
read -ra pruning <<<"${PRUNING:-}" # options for acc-stats, to measure what pruning costs

features() { # NAME WAV_RSPECIFIER
  compute-mfcc --preset kaldi --sample-frequency 8000 --high-freq 3700 --num-ceps 20 \
    --snip-edges=false "$2" ark:mfcc
  detect-speech --method kaldi --vad-energy-threshold 5.5 ark:mfcc ark:marks
  append-deltas --delta-window 3 ark:mfcc ark:- | normalize-feats --center --cmn-window 300 ark:- ark:- |
    select-speech ark:- ark:marks "ark:$1.feats"
}
extract() { acc-stats "${pruning[@]}" ubm "$1" ark:- | extract-ivector extractor ark:- "ark:$2"; }

features train "scp:$task/train/wav.scp"
add-noise --snr 6 --snr 15 "scp:$task/noise/wav.scp" "scp:$task/train/wav.scp" ark:- | features noisy ark:-
train-ubm --num-gauss 512 --num-frames 1000000 ark:train.feats ubm
split-feats --duration 12 --cut2utt train.pieces ark:train.feats ark:- |
  acc-stats "${pruning[@]}" --order 2 ubm ark:- ark:train.stats
train-ivector --ivector-dim 200 --num-iters 5 ubm ark:train.stats extractor
extract-ivector extractor ark:train.stats ark,t:train.ivectors
extract "ark:split-feats --duration 12 --cut2utt noisy.pieces ark:noisy.feats ark:- |" noisy.ivectors
copy-table ark:noisy.ivectors ark,t:- | sed 's/^/noisy-/' >>train.ivectors
sed 's/^/noisy-/' noisy.pieces | cat train.pieces - |
  awk 'NR == FNR {speaker[$1] = $2; next} {print $1, speaker[$2]}' "$task/train/utt2spk" - >utt2spk

for dim in 100 200; do
  train-plda --smoothing 0.3 --lda-dim $dim ark:train.ivectors utt2spk "plda$dim"
  train-transform --lda-dim $dim --wccn --utt2spk utt2spk ark:train.ivectors "lda$dim"
done
for set in dev eval; do
  for side in enroll test; do
    features "$side" "scp:$task/$set/$side/wav.scp"
    extract "ark:$side.feats" "$side.ivectors"
  done
  for dim in 100 200; do
    sides=(ark:enroll.ivectors ark:test.ivectors "$task/$set/trials")
    score-plda "plda$dim" "${sides[@]}" "scores-plda$dim.$set"
    score-cosine --transform "lda$dim" "${sides[@]}" "scores-cosine$dim.$set"
  done
done

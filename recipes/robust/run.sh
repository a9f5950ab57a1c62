#!/usr/bin/env bash
# One calibrated system for short and noisy speech.
recipe_dir=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source "$recipe_dir/../steps/common.sh"
source "$recipe_dir/../steps/data.sh"
source "$recipe_dir/../steps/ivectors.sh"
source "$recipe_dir/../steps/noise.sh"
source "$recipe_dir/copies.sh"
source "$recipe_dir/subsystems.sh"

parse_options "usage: $0 [options] (TASK | --corpus DIR --noise DIR) WORK
  TASK, --data DIR   Kaldi data directories: train, noise, and {dev,eval}/{enroll,test,trials}
  --corpus DIR       audio as [train|dev|eval/]SPEAKER/SESSION/FILES
  --noise DIR        recorded noise; only its train/ is used, if it has one" "$@"
if ((${#operands[@]} == 2)) && [[ -z $data ]]; then
  data=${operands[0]} operands=("${operands[1]}")
fi
check_data_options
[[ -d ${noise:-$data/noise} && -n $noise$data ]] || die "give --noise, a folder of recorded noise"
enter_work "${operands[0]}"

rate=$(setting sample-frequency)
read -ra subsystems <<<"$(setting subsystems)"
# Subsystems share these, so that one set of speech marks fits them all.
framing=(--sample-frequency "$rate" --frame-length "$(setting frame-length)"
  --frame-shift "$(setting frame-shift)")

stage_data() {
  local task=$data options=()
  if [[ -n $corpus ]]; then
    task=$work/data/task
    ivtk make-protocol "$(conf make-protocol)" --sample-frequency "$rate" "$corpus" "$task"
  fi
  if [[ -n $noise ]]; then
    [[ ! -d $noise/train ]] || noise+=/train
    ivtk make-data --flat "$noise" data/noise-files
    options=(--noise "$work/data/noise-files")
  fi
  # A wav.scp's relative paths start where the user stands.
  (cd "$launch_dir" && ivtk gather-task ${options[@]+"${options[@]}"} "$task" "$work/data")
}

# speech/{train,scored,familiar}.scp list the audio that has speech.
stage_speech() {
  local split=speech/split$nj count part
  sort audio/{train,scored,familiar}.scp >speech/all.scp
  count=$(ivtk split-list --nj "$nj" speech/all.scp "$split")
  run_jobs "$count" "$split/log/detect.JOB.log" \
    ivtk compute-mfcc "$(conf compute-mfcc.speech)" "${framing[@]}" "scp:$split/JOB.scp" ark:- '|' \
    ivtk detect-speech "$(conf detect-speech)" ark:- "ark,scp:$split/JOB.ark,$split/JOB.marks" '&&' \
    ivtk compute-durations --frame-shift "$(setting frame-shift)" "scp:$split/JOB.marks" \
    "$split/JOB.utt2dur"
  gather "$count" "$split/JOB.marks" speech/marks.scp
  gather "$count" "$split/JOB.utt2dur" speech/all.utt2dur
  awk '$2 > 0' speech/all.utt2dur >speech/utt2dur
  awk '$2 == 0 {print $1}' speech/all.utt2dur >speech/silent
  for part in train scored; do
    with_speech "audio/$part.scp" >"speech/$part.scp"
    with_speech "audio/$part.utt2spk" >"speech/$part.utt2spk"
  done
  with_speech audio/familiar.scp >speech/familiar.scp
  [[ ! -s speech/silent ]] ||
    tell "left out, with no speech: $(head -n 3 speech/silent | tr '\n' ' ')(all in speech/silent)"

  count=$(ivtk split-list --nj "$nj" speech/scored.scp "$split/snr")
  run_jobs "$count" "$split/log/snr.JOB.log" \
    ivtk estimate-snr "scp:$split/snr/JOB.scp" "$split/JOB.utt2snr"
  gather "$count" "$split/JOB.utt2snr" speech/utt2snr
  for part in scored familiar; do
    count=$(ivtk split-list --nj "$nj" "speech/$part.scp" "$split/$part")
    run_jobs "$count" "$split/log/signature.$part.JOB.log" \
      ivtk compute-signature "${framing[@]}" "scp:$split/$part/JOB.scp" scp:speech/marks.scp \
      "ark,scp:$split/$part/JOB.ark,$split/$part/JOB.signatures"
    gather "$count" "$split/$part/JOB.signatures" "speech/$part.signatures"
  done
  ivtk make-spk2utt speech/scored.utt2spk speech/spk2utt
}

with_speech() { awk 'NR == FNR {kept[$1]; next} $1 in kept' speech/utt2dur "$1"; }

# scorable TRIALS...: the lines whose two sides have speech.
scorable() {
  awk 'NR == FNR {test[$1]; model[$2]; next} $1 in model && $2 in test' speech/scored.utt2spk "$@"
}

stage_scores() {
  local name parts=()
  scorable audio/calibration.key >scores/calibration.key
  scorable data/eval.trials | cut -d' ' -f1,2 scores/calibration.key - >scores/trials
  for name in "${subsystems[@]}"; do
    score_trials "scores/$name" speech/scored.scp scores/trials \
      ivtk score-cosine "$(conf score-cosine)" --cohort "ark:models/$name/cohort" \
      --enroll-map speech/spk2utt --enroll-weights speech/utt2dur \
      "scp:vectors/$name/vectors.scp" "scp:vectors/$name/vectors.scp"
    parts+=("ark:scores/$name")
  done
  ivtk average-scores "${parts[@]}" ark:scores/mean
}

# own_ids SET TRIALS: the set's scores under the task's ids. No speech is no evidence: ratio 0.
own_ids() {
  awk -v set="$1" 'NR == FNR {llr[$1, $2] = $3; next}
    {score = ($1, $2) in llr ? llr[$1, $2] : 0
     sub("^" set "-enroll-", "", $1); sub("^" set "-test-", "", $2); print $1, $2, score}' \
    calibration/llrs "$2"
}

stage_calibration() {
  local qualities=(--enroll-map speech/spk2utt --enroll-dur speech/utt2dur --test-dur speech/utt2dur
    --enroll-quality snr=speech/utt2snr --test-quality snr=speech/utt2snr)
  local signatures=(scp:speech/scored.signatures scp:speech/scored.signatures)
  run_jobs 1 calibration/log/calibrate.log \
    ivtk calibrate-qmf "$(conf calibrate-qmf)" "${qualities[@]}" \
    ark:scores/mean scores/calibration.key calibration/model '&&' \
    ivtk apply-calibration "${qualities[@]}" calibration/model ark:scores/mean ark:calibration/qmf
  run_jobs 1 calibration/log/discount.log \
    ivtk train-discount "$(conf train-discount)" --enroll-map speech/spk2utt \
    scp:speech/familiar.signatures "${signatures[@]}" scores/calibration.key calibration/discount '&&' \
    ivtk apply-discount --enroll-map speech/spk2utt calibration/discount "${signatures[@]}" \
    ark:calibration/qmf calibration/llrs
  own_ids dev data/dev.key >calibration/scores.dev
  own_ids eval data/eval.trials >calibration/scores.eval
}

stage_system() {
  local name parts=()
  for name in "${subsystems[@]}"; do
    ivtk pack-subsystem "$(conf compute-mfcc)" "$(conf "compute-mfcc.$name")" "${framing[@]}" \
      "$(conf "append-deltas.$name")" "$(conf score-cosine)" \
      "models/$name/ubm" "models/$name/nap" "ark:models/$name/cohort" "system/log/$name"
    parts+=("system/log/$name")
  done
  ivtk pack-system "$(conf compute-mfcc.speech)" "${framing[@]}" "$(conf detect-speech)" \
    --support data/dev.key --discount calibration/discount calibration/model "${parts[@]}" system
  rm "${parts[@]}"
}

# The report is of dev, since the recipe never sees eval's labels.
stage_results() {
  local name
  scorable data/dev.key >results/dev.key
  {
    row system scores key
    for name in "${subsystems[@]}" mean; do row "$name" "ark:scores/$name" results/dev.key; done
    row calibrated calibration/llrs results/dev.key
  } >results/manifest.tsv
  run_jobs 1 results/log/report.log \
    ivtk tabulate-results "$(conf tabulate-results)" --columns eer,min_dcf,cllr,min_cllr \
    results/manifest.tsv results/results.tsv '&&' \
    ivtk make-report "$(conf make-report)" --title "Short and noisy speech" \
    ${notes[@]+"${notes[@]}"} --note "These are the dev trials, which trained the calibration." \
    --table "Subsystems and their fusion=results/results.tsv" \
    --quality "seconds of speech=speech/utt2dur" --quality "SNR in dB=speech/utt2snr" \
    --settings .settings/all.yaml --name calibrated \
    calibration/llrs results/dev.key results/report.html
  ivtk format-table --title "All dev trials" results/results.tsv results/tables.txt
}

depends_on_inputs "$corpus$data" ${noise:+"$noise"}
stage data make-protocol recipe.sample-frequency
stage audio "${audio_settings[@]}"
stage speech recipe.frame-length recipe.frame-shift compute-mfcc.speech detect-speech
stage models recipe.subsystems recipe.cohort-speeds compute-mfcc train-ubm train-nap \
  "${subsystems[@]/#/compute-mfcc.}" "${subsystems[@]/#/append-deltas.}"
stage vectors
stage scores score-cosine
stage calibration calibrate-qmf train-discount
publish calibration/scores.{dev,eval}
stage system
stamp+=${notes[*]-}
stage results tabulate-results make-report
publish results/results.tsv results/report.html
cat results/tables.txt
say "The report is $work/report.html, and the system for ivtk verify is $work/system"

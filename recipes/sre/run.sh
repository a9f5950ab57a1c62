#!/usr/bin/env bash
# Duration mismatch compensation (Hasan, Saeidi, Hansen and van Leeuwen, ICASSP 2013).
recipe_dir=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source "$recipe_dir/../steps/common.sh"
source "$recipe_dir/../steps/data.sh"
source "$recipe_dir/../steps/ivectors.sh"
source "$recipe_dir/results.sh"

parse_options "usage: $0 [options] (--corpus DIR | --data DIR) WORK
  --corpus DIR       audio as [train|dev|eval/]SPEAKER/SESSION/FILES
  --data DIR         Kaldi data directories: train, and {dev,eval}/{enroll,test,trials}" "$@"
check_data_options
enter_work "${operands[0]}"

sets=(dev eval)
pldas=(full truncated synthesized)

stage_data() {
  prepare_data
  if awk -F'\t' '$9 == "0" {none = 1} END {exit !none}' data/counts.tsv &&
    ! grep -Eq '"p-known": "1(\.0*)?"' .settings/tabulate-results.yaml; then
    die "a key has no unknown non-targets; add some, or set tabulate-results: {p-known: 1}"
  fi
}

# Section 4.1. The enhanced audio feeds both the features and speech detection.
stage_features() {
  local group part dir rate shift_ms audio=(ivtk copy-audio)
  rate=$(setting sample-frequency) shift_ms=$(setting frame-shift)
  if switched_on enhance; then audio=(ivtk enhance-audio "$(conf enhance-audio)"); fi
  for group in $(groups); do
    for part in train enroll test; do
      dir=features/$group/$part
      detect_speech "data/$group/$part" "$dir" "$shift_ms" \
        "${audio[@]}" "$(conf copy-audio)" --sample-frequency "$rate" --segments SHARD/segments \
        scp:SHARD/wav.scp ark:- '|' \
        ivtk compute-mfcc "$(conf compute-mfcc)" --sample-frequency "$rate" \
        --frame-shift "$shift_ms" ark:- ark,scp:SHARD/mfcc.ark,SHARD/mfcc.list '&&' \
        ivtk detect-speech "$(conf detect-speech)" ark:SHARD/mfcc.ark \
        ark,scp:SHARD/marks.ark,SHARD/marks.list
      finish_features "$dir" ivtk append-deltas "$(conf append-deltas)" scp:SHARD ark:- '|' \
        ivtk select-speech ark:- "scp:$dir/marks.scp" ark:- '|' \
        ivtk warp-feats "$(conf warp-feats)" ark:-
    done
  done
}

# Cuts are taken after speech detection and feature extraction (sections 3 and 5.1).
stage_ivectors() {
  local group part role
  for group in $(groups); do
    for part in train enroll test; do
      if [[ $part == test ]]; then role='test'; else role=train; fi
      extract_ivectors "features/$group/$part" "ubm/$group/final" "extractor/$group/final" \
        "ivectors/$group/$part" "truncate-feats.$role" "$(setting frame-shift)"
    done
  done
}

# PLDA sees the background speakers and, as in the paper, the targets' enrolment data.
stage_plda() {
  local group dir plda
  for group in $(groups); do
    dir=plda/$group
    mkdir -p "$dir"
    cat "data/$group"/{train,enroll}/utt2spk >"$dir/speakers"
    cat "ivectors/$group"/{train,enroll}/cut2utt >"$dir/cut2utt"
    [[ -s ivectors/$group/enroll/cut2utt ]] ||
      die "no enrolment has enough speech for a cut; lower the durations of truncate-feats.train"
    cat "ivectors/$group"/{train,enroll}/ivectors.scp >"$dir/truncated.scp"
    cat "features/$group"/{train,enroll}/utt2dur | identity - >"$dir/full.sources"
    cat "$dir/full.sources" "$dir/cut2utt" >"$dir/truncated.sources"
    compose "$dir/full.sources" "$dir/truncated.scp" >"$dir/full.scp"
    ivtk estimate-dur-cov "$(conf estimate-dur-cov)" "scp:$dir/truncated.scp" "$dir/cut2utt" \
      "$dir/duration.cov"
    ivtk synth-ivectors "$(conf synth-ivectors)" --keep-original \
      --copy2utt "$dir/synthesized.sources" "$dir/duration.cov" "scp:$dir/full.scp" \
      "ark,scp:$dir/synthesized.ark,$dir/synthesized.scp"
    for plda in "${pldas[@]}"; do
      compose "$dir/$plda.sources" "$dir/speakers" >"$dir/$plda.utt2spk"
      train_plda "$dir/$plda.scp" "$dir/$plda.utt2spk" "$dir/$plda"
    done
  done
}

# Every model meets every test of its gender, in the key or not: compound ratios need them all.
stage_scores() {
  local group dir set plda tests
  for group in $(groups); do
    dir=scores/$group tests=ivectors/$group/test
    mkdir -p "$dir"
    identity "features/$group/test/utt2dur" | cat - "$tests/cut2utt" >"$dir/cut2utt"
    label "features/$group/test/utt2dur" full | cat - "$tests/cut2dur" >"$dir/utt2cond"
    cat "features/$group/test/utt2dur" "$tests/cut2dur" >"$dir/test.dur"
    compose "$dir/cut2utt" "data/$group/test/utt2spk" >"$dir/utt2spk"
    for set in "${sets[@]}"; do
      identity "features/$group/enroll/utt2dur" | compose - "data/$group/$set.utt2model" |
        ivtk make-spk2utt - "$dir/$set.spk2utt"
      expand_keys "$group" "$set" "$dir/cut2utt" "$dir/$set.spk2utt" key pairs
      for plda in "${pldas[@]}"; do
        score_trials "$dir/$set.$plda" "$dir/$set.tests" "ark:$dir/$set.pairs" \
          ivtk score-plda "$(conf score-plda)" --enroll-map "$dir/$set.spk2utt" \
          "plda/$group/$plda" "scp:ivectors/$group/enroll/ivectors.scp" "scp:$tests/ivectors.scp"
      done
    done
  done
}

# Trained on DEV alone, with all durations pooled; then the compound ratio of section 4.3.
stage_calibration() {
  local group raw dir plda kind set qualities finish=(ivtk copy-table)
  if switched_on compound; then finish=(ivtk compound-llr "$(conf compound-llr)"); fi
  for group in $(groups); do
    raw=scores/$group dir=calibration/$group
    for plda in "${pldas[@]}"; do
      for kind in linear qmf; do
        for set in "${sets[@]}"; do
          qualities=(--config=/dev/null)
          [[ $kind == linear ]] || qualities=(--enroll-map "$raw/$set.spk2utt"
            --enroll-dur "features/$group/enroll/utt2dur" --test-dur "$raw/test.dur")
          [[ $set != dev ]] || run_jobs 1 "$dir/log/$plda.$kind.log" \
            ivtk "calibrate-$kind" "$(conf "calibrate-$kind")" "${qualities[@]}" \
            "ark:$raw/dev.$plda" "ark:$raw/dev.key" "$dir/$plda.$kind"
          ivtk apply-calibration "${qualities[@]}" "$dir/$plda.$kind" "ark:$raw/$set.$plda" ark:- |
            "${finish[@]}" ark:- "ark:$dir/$set.$plda.$kind"
        done
      done
    done
  done
}

# Figures 1 and 2. The phone model expects wideband speech, so 8 kHz audio is only a rough guide.
stage_phones() {
  local recordings count split=phones/split$nj
  recordings=$(setting phone-recordings)
  if [[ $recordings == 0 ]]; then
    tell "skipped: phone-recordings is 0"
  elif [[ $phone_decoder == none ]]; then
    tell "skipped: the phone decoder is not installed; it comes with the extra ivtk[phones]"
  else
    sort -u data/*/enroll/wav.scp | awk -v most="$recordings" 'NR <= most' >phones/wav.scp
    count=$(ivtk split-list --nj "$nj" phones/wav.scp "$split")
    run_jobs "$count" "$split/log/decode.JOB.log" \
      ivtk decode-phones "$(conf decode-phones)" "scp:$split/JOB.scp" "$split/JOB.ctm"
    gather "$count" "$split/JOB.ctm" phones/phones.ctm
    ivtk count-phones phones/phones.ctm phones/counts.tsv
    ivtk plot-phones --figure histogram phones/counts.tsv phones/figure1.svg
    ivtk plot-phones --figure unique phones/counts.tsv phones/figure2.svg
  fi
}

depends_on_inputs "$corpus$data"
stage data "${data_settings[@]}"
stage features recipe.enhance recipe.frame-shift copy-audio enhance-audio compute-mfcc \
  detect-speech append-deltas warp-feats
stage ubm "${ubm_settings[@]}"
stage extractor "${extractor_settings[@]}"
stage ivectors truncate-feats.train truncate-feats.test
stamp+=${pldas[*]}
stage plda estimate-dur-cov synth-ivectors train-plda
stage scores score-plda
stage calibration recipe.compound calibrate-linear calibrate-qmf compound-llr
phone_decoder=$(quietly ivtk list-versions | awk '$1 == "pocketsphinx" {print $2}')
stamp+=$phone_decoder
stage phones recipe.phone-recordings decode-phones
stamp+=${notes[*]-}$(cksum <"$recipe_dir/results.sh")
stage results tabulate-results make-report
show_results

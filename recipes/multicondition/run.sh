#!/usr/bin/env bash
# Multicondition training and enrolment for i-vector PLDA in noise.
recipe_dir=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source "$recipe_dir/../steps/common.sh"
source "$recipe_dir/../steps/data.sh"
source "$recipe_dir/../steps/ivectors.sh"
source "$recipe_dir/../steps/noise.sh"
source "$recipe_dir/results.sh"

parse_options "usage: $0 [options] (--corpus DIR | --data DIR) --noise DIR WORK
  --corpus DIR       audio as [train|dev|eval/]SPEAKER/SESSION/FILES
  --data DIR         Kaldi data directories: train, and eval/{enroll,test,trials}
  --noise DIR        recorded noise, in train/ and test/" "$@"
check_data_options
[[ -d $noise ]] || die "give --noise, a folder with noise in train/ and test/"
enter_work "${operands[0]}"

snrs=(15 6)
conditions=(original 15dB 6dB)

# The paper's systems: name, enrolment data, PLDA, and further options of score-plda.
systems='original original original
15dB 15dB 15dB
6dB 6dB 6dB
multicondition multicondition multicondition
enroll-only multicondition original
plda-only original multicondition
average-none multicondition unnormalized
score-average-none multicondition unnormalized --enroll-mode=score-average
average-after multicondition multicondition --length-norm=after
score-average-before multicondition multicondition --enroll-mode=score-average
exact-before multicondition multicondition --enroll-mode=exact
weighted multicondition multicondition --enroll-weights=DIR/enroll.dur --utt2orig=DIR/enroll.orig'

stage_data() {
  prepare_data
  list_noise "$noise" data/noise
}

# Test noise goes into the tests alone. PART holds the originals, and PART-15dB their copies.
stage_audio() {
  local group part snr kind
  for group in $(groups); do
    for part in train enroll test; do
      decode_audio "data/$group/$part" "audio/$group/$part" "$(setting sample-frequency)"
      if [[ $part == test ]]; then kind='test'; else kind=train; fi
      for snr in "${snrs[@]}"; do
        add_noise "audio/$group/$part" "data/noise/$kind" "$snr" "audio/$group/$part-${snr}dB"
      done
      ivtk combine-data "audio/$group/$part"-*dB "audio/$group/$part-noisy"
    done
    # The UBM and the extractor see only `train`. The rest goes through the front end together.
    ivtk combine-data "audio/$group"/{enroll,test} "audio/$group"/*-noisy "audio/$group/others"
  done
}

# Section 3.2: MFCC, RASTA, deltas, frame dropping, then utterance CMVN.
stage_features() {
  local group part dir shift_ms framing
  shift_ms=$(setting frame-shift)
  framing=(--sample-frequency "$(setting sample-frequency)" --frame-shift "$shift_ms")
  for group in $(groups); do
    for part in train others; do
      dir=features/$group/$part
      detect_speech "audio/$group/$part" "$dir" "$shift_ms" \
        ivtk detect-speech-vq "$(conf detect-speech-vq)" "${framing[@]}" scp:SHARD/wav.scp \
        ark,scp:SHARD/marks.ark,SHARD/marks.list '&&' \
        ivtk compute-mfcc "$(conf compute-mfcc)" "${framing[@]}" scp:SHARD/wav.scp \
        ark,scp:SHARD/mfcc.ark,SHARD/mfcc.list
      finish_features "$dir" ivtk filter-rasta "$(conf filter-rasta)" scp:SHARD ark:- '|' \
        ivtk append-deltas "$(conf append-deltas)" ark:- ark:- '|' \
        ivtk select-speech ark:- "scp:$dir/marks.scp" ark:- '|' \
        ivtk normalize-feats "$(conf normalize-feats)" ark:-
    done
  done
}

stage_ivectors() {
  local group dir part condition
  for group in $(groups); do
    dir=ivectors/$group
    mkdir -p "$dir"
    cat "features/$group"/{train,others}/feats.scp >"$dir/feats.scp"
    cat "features/$group"/{train,others}/utt2dur >"$dir/utt2dur"
    extract_ivectors "$dir" "ubm/$group/final" "extractor/$group/final" "$dir"
    # PART.CONDITION maps each utterance that has an i-vector to its original.
    identity "$dir/utt2dur" >"$dir/present"
    for part in train enroll test; do
      identity "audio/$group/$part/utt2spk" | compose "$dir/present" - >"$dir/$part.original"
      for condition in "${conditions[@]:1}"; do
        compose "$dir/present" "audio/$group/$part-$condition/utt2orig" |
          compose - "$dir/$part.original" >"$dir/$part.$condition"
      done
      cat "${conditions[@]/#/$dir/$part.}" >"$dir/$part.multicondition"
    done
  done
}

# PLDA sees the enrolment data, as in the paper, and the background speakers.
stage_plda() {
  local group dir plda data options
  for group in $(groups); do
    dir=plda/$group
    mkdir -p "$dir"
    cat "data/$group"/{train,enroll}/utt2spk >"$dir/speakers"
    for plda in "${conditions[@]}" multicondition unnormalized; do
      data=$plda options=()
      [[ $plda != unnormalized ]] || data=multicondition options=(--normalize-length=false)
      cat "ivectors/$group"/{train,enroll}."$data" | compose - "$dir/speakers" >"$dir/$plda.utt2spk"
      train_plda "ivectors/$group/ivectors.scp" "$dir/$plda.utt2spk" "$dir/$plda" \
        ${options[@]+"${options[@]}"}
    done
  done
}

stage_scores() {
  local group dir from condition name enroll plda options
  for group in $(groups); do
    dir=scores/$group from=ivectors/$group
    mkdir -p "$dir"
    for enroll in "${conditions[@]}" multicondition; do
      compose "$from/enroll.$enroll" "data/$group/$set.utt2model" |
        ivtk make-spk2utt - "$dir/$enroll.spk2utt"
    done
    for condition in "${conditions[@]}"; do label "$from/test.$condition" "$condition"; done >"$dir/utt2cond"
    compose "$from/test.multicondition" "data/$group/test/utt2spk" >"$dir/utt2spk"
    compose "$from/test.multicondition" "$from/utt2dur" >"$dir/test.dur"
    compose "$from/enroll.original" "$from/utt2dur" >"$dir/enroll.dur"
    cp "$from/enroll.multicondition" "$dir/enroll.orig"
    expand_keys "$group" "$set" "$from/test.multicondition" "$dir/original.spk2utt" key
    while read -r name enroll plda options; do
      # shellcheck disable=SC2086  # the options are this script's own words
      score_trials "$dir/$name" "$dir/$set.tests" "ark:$dir/$set.key" \
        ivtk score-plda --enroll-map "$dir/$enroll.spk2utt" ${options//DIR/$dir} \
        "plda/$group/$plda" "scp:$from/ivectors.scp" "scp:$from/ivectors.scp"
    done <<<"$systems"
  done
}

depends_on_inputs "$corpus$data" "$noise"
stage data "${data_settings[@]}"
set=$(basename "$(printf '%s\n' data/*/*.genders | sort | tail -n 1)" .genders)
stamp+="${snrs[*]} ${conditions[*]}"
stage audio copy-audio add-noise-data
stage features recipe.frame-shift detect-speech-vq compute-mfcc filter-rasta append-deltas \
  normalize-feats
stage ubm "${ubm_settings[@]}"
stage extractor "${extractor_settings[@]}"
stage ivectors
stage plda train-plda
stamp+=$systems
stage scores
stamp+=${notes[*]-}$(cksum <"$recipe_dir/results.sh")
stage results tabulate-results make-report
show_results

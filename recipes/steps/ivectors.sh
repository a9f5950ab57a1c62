# shellcheck shell=bash
# shellcheck disable=SC2154  # nj comes from common.sh
# Sharded training and extraction. A FEATS folder holds feats.scp and utt2dur (seconds of speech).
# Files of the jobs lie under split$nj, so that a resumed run may change --nj.

# split_feats FEATS DIR: write DIR/JOB.scp, and print the number of jobs.
split_feats() { ivtk split-list --nj "$nj" --utt2dur "$1/utt2dur" "$1/feats.scp" "$2"; }

# iterate DIR COUNT PASSES ACCUMULATE UPDATE INPUT: sharded EM from DIR/0.model to DIR/final.
# It resumes after the last pass whose model exists. UPDATE is also a section of the settings.
iterate() {
  local dir=$1 count=$2 passes=$3 accumulate=$4 update=$5 input=$6 pass job files
  local split=$dir/split$nj
  for ((pass = passes; pass > 0; pass--)); do [[ ! -e $dir/$pass.model ]] || break; done
  for (( ; pass < passes; pass++)); do
    run_jobs "$count" "$split/log/accumulate$pass.JOB.log" \
      ivtk "$accumulate" "$(conf "$accumulate")" --shard "JOB/$count" \
      "$dir/$pass.model" "$input" "$split/$pass.JOB.acc"
    files=()
    for ((job = 1; job <= count; job++)); do files+=("$split/$pass.$job.acc"); done
    run_jobs 1 "$split/log/update$pass.log" ivtk "$update" "$(conf "$update")" \
      "$dir/$pass.model" "${files[@]}" "$dir/$((pass + 1)).model"
    rm -f "${files[@]}" "$dir/$pass.model"
  done
  mv "$dir/$passes.model" "$dir/final"
}

# train_ubm FEATS DIR PASSES: write DIR/final, from a sample of the frames and then PASSES over all.
train_ubm() {
  local feats=$1 dir=$2 count
  [[ ! -e $dir/final ]] || return 0
  count=$(split_feats "$feats" "$dir/split$nj")
  run_jobs 1 "$dir/log/grow.log" \
    ivtk train-ubm "$(conf train-ubm)" "scp:$feats/feats.scp" "$dir/0.model"
  iterate "$dir" "$count" "$3" acc-ubm update-ubm "scp:$dir/split$nj/JOB.scp"
}

# train_extractor FEATS UBM DIR PASSES FRAME_SHIFT: write DIR/final, from pieces of the recordings.
train_extractor() {
  local feats=$1 ubm=$2 dir=$3 split=$3/split$nj count
  if [[ ! -e $dir/final ]]; then
    count=$(split_feats "$feats" "$split")
    run_jobs "$count" "$split/log/stats.JOB.log" \
      ivtk split-feats "$(conf split-feats)" --frame-shift "$5" "scp:$split/JOB.scp" ark:- '|' \
      ivtk acc-stats "$(conf acc-stats)" "$(conf acc-stats.train)" "$ubm" ark:- "ark:$split/JOB.stats"
    run_jobs 1 "$dir/log/start.log" \
      ivtk init-extractor "$(conf init-extractor)" "$ubm" "$dir/0.model"
    iterate "$dir" "$count" "$4" acc-extractor update-extractor "ark:$split/JOB.stats"
  fi
  rm -f "$dir"/split*/*.stats "$dir"/split*/*.acc "$dir"/*.model
}

# extract_ivectors FEATS UBM EXTRACTOR DIR [CUTS FRAME_SHIFT]: write DIR/ivectors.scp.
# With CUTS, a section of truncate-feats settings, it also holds the cuts that DIR/cut2utt and
# DIR/cut2dur list.
extract_ivectors() {
  local feats=$1 ubm=$2 extractor=$3 dir=$4 cuts=${5:-} split=$4/split$nj count source
  local cutter=()
  count=$(split_feats "$feats" "$split")
  source=scp:$split/JOB.scp
  if [[ -n $cuts ]]; then
    cutter=(ivtk truncate-feats "$(conf "$cuts")" --frame-shift "$6" --keep-original --skip-short
      --suffix=-cut --cut2utt "$split/JOB.cut2utt" --cut2dur "$split/JOB.cut2dur" "$source" ark:- '|')
    source=ark:-
  fi
  run_jobs "$count" "$split/log/extract.JOB.log" ${cutter[@]+"${cutter[@]}"} \
    ivtk acc-stats "$(conf acc-stats)" "$ubm" "$source" ark:- '|' \
    ivtk extract-ivector "$extractor" ark:- "ark,scp:$split/JOB.ark,$split/JOB.ivectors"
  gather "$count" "$split/JOB.ivectors" "$dir/ivectors.scp"
  if [[ -n $cuts ]]; then
    gather "$count" "$split/JOB.cut2utt" "$dir/cut2utt"
    gather "$count" "$split/JOB.cut2dur" "$dir/cut2dur"
  fi
}

# train_plda VECTORS_SCP UTT2SPK PLDA [OPTION...]
train_plda() {
  run_jobs 1 "$3.log" ivtk train-plda "$(conf train-plda)" "${@:4}" "scp:$1" "$2" "$3"
  sed -n "s|^train-plda: lowered|  $3: lowered|p" "$3.log" >&4
}

# score_trials SCORES TESTS TRIALS COMMAND...: write the matrix table SCORES, sharded by test.
# COMMAND is a scoring command up to its trials argument. TESTS lists the tests, one a line.
score_trials() {
  local scores=$1 trials=$3 count job parts=() split
  count=$(awk -v most="$nj" 'END {print NR < most ? NR : most}' "$2")
  shift 3
  split=$(dirname "$scores")/split$nj/$(basename "$scores")
  if ((count == 1)); then
    run_jobs 1 "$split.log" "$@" "$trials" "ark:$scores"
    return
  fi
  run_jobs "$count" "$split.JOB.log" "$@" --shard "JOB/$count" "$trials" "ark:$split.JOB"
  for ((job = 1; job <= count; job++)); do parts+=("ark:$split.$job"); done
  ivtk merge-scores "${parts[@]}" "ark:$scores"
}

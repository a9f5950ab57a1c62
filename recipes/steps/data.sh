# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034  # it shares variables with common.sh and the recipes
# The data stage of the papers' recipes, and the sharding of a front end.

data_settings=(make-protocol prepare-task recipe.min-duration recipe.sample-frequency)

check_data_options() {
  ((${#operands[@]} == 1)) || die "name one work folder; see --help"
  [[ -n $corpus$data && (-z $corpus || -z $data) ]] || die "give --corpus or --data; see --help"
  [[ -d $corpus$data ]] || die "$corpus$data is not a folder; check the path"
}

# Writes data/GROUP/{train,enroll,test}, each set's keys, data/groups and data/counts.tsv.
prepare_data() {
  local task=$data least settings=$PWD/.settings
  least=$(setting min-duration)
  if [[ -n $corpus ]]; then
    task=$PWD/data/task
    ivtk make-protocol "$(conf make-protocol)" --min-duration "$least" \
      --sample-frequency "$(setting sample-frequency)" "$corpus" "$task"
  fi
  # A wav.scp's relative paths start where the user stands.
  (cd "$launch_dir" && ivtk prepare-task --config "$settings/prepare-task.yaml" \
    --min-duration "$least" "$task" "$work/data")
  tell_skipped "shorter than $least s" "$stage_log"
}

groups() { cat data/groups; }

# compute_features DATA_DIR DIR FRAME_SHIFT COMMAND...: write DIR/feats.scp and DIR/utt2dur.
# In COMMAND, the word SHARD stands for a shard of the data directory. It ends with a command
# whose last argument, the output table, is added here. SHARD/*.tmp is removed afterwards.
compute_features() {
  local data_dir=$1 dir=$2 shift_ms=$3 split=$2/split$nj count
  shift 3
  count=$(ivtk split-data --nj "$nj" "$data_dir" "$split")
  run_jobs "$count" "$split/log/features.JOB.log" "${@//SHARD/$split/JOB}" \
    "ark,scp:$split/JOB.ark,$split/JOB.scp" '&&' \
    ivtk compute-durations --frame-shift "$shift_ms" "scp:$split/JOB.scp" "$split/JOB.utt2dur"
  gather "$count" "$split/JOB.scp" "$dir/feats.scp"
  gather "$count" "$split/JOB.utt2dur" "$dir/utt2dur"
  rm -f "$split"/*/*.tmp
  tell_skipped "with no speech" "$split"/log/features.*.log
}

# The two stages that both papers share.
ubm_settings=(train-ubm acc-ubm update-ubm recipe.ubm-passes)
stage_ubm() {
  local group
  for group in $(groups); do
    train_ubm "features/$group/train" "ubm/$group" "$(setting ubm-passes)"
  done
}

extractor_settings=(split-feats acc-stats acc-stats.train init-extractor recipe.extractor-passes)
stage_extractor() {
  local group
  for group in $(groups); do
    train_extractor "features/$group/train" "ubm/$group/final" "extractor/$group" \
      "$(setting extractor-passes)" "$(setting frame-shift)"
  done
}

# join_groups PATTERN OUTPUT [OPTION...]: one table of scores or labels from each GROUP's.
join_groups() {
  local pattern=$1 output=$2 group parts=()
  shift 2
  for group in $(groups); do parts+=("ark:${pattern//GROUP/$group}"); done
  ivtk merge-scores "$@" "${parts[@]}" "$output"
}

# expand_keys GROUP SET CUT2UTT SPK2UTT NAME...: the set's keys for the cuts or copies of its tests.
# Writes scores/GROUP/SET.NAME, SET.key-GENDER, and SET.tests, which lists the tests.
expand_keys() {
  local from=data/$1/$2 to=scores/$1/$2 sources=$3 models=$4 name gender
  shift 4
  while read -r gender; do set -- "$@" "key-$gender"; done <"$from.genders"
  for name; do
    ivtk expand-trials --enroll-map "$models" "ark:$from.$name" "$sources" "ark:$to.$name"
  done
  compose "$sources" "$from.tests" >"$to.tests"
}

# show_results: put the last stage's files at the top of the work folder, and print its tables.
show_results() {
  publish results/results.tsv results/intervals.tsv results/differences.tsv results/scores.* \
    results/report.html
  cat results/tables.txt
  say "The report is $work/report.html"
}

# add_table TITLE TSV: add a table to the printed ones, and to the report's in the array `tables`.
add_table() {
  { ivtk format-table --title "$1" "$2" -; echo; } >>results/tables.txt
  tables+=(--table "$1=$2")
}

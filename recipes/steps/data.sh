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
  tell_skipped "as too short" "$stage_log"
}

groups() { cat data/groups; }

# detect_speech DATA_DIR DIR FRAME_SHIFT COMMAND...: write DIR/utt2dur, the seconds of speech of
# each utterance that has any. COMMAND reads the data directory SHARD, and writes the tables
# SHARD/mfcc.{ark,list} and SHARD/marks.{ark,list}.
detect_speech() {
  local data_dir=$1 dir=$2 shift_ms=$3 split=$2/split$nj count silent
  shift 3
  [[ ! -e $dir/done ]] || return 0
  count=$(ivtk split-data --nj "$nj" "$data_dir" "$split")
  run_jobs "$count" "$split/log/detect.JOB.log" "${@//SHARD/$split/JOB}" '&&' \
    ivtk compute-durations --frame-shift "$shift_ms" "scp:$split/JOB/marks.list" "$split/JOB/speech"
  gather "$count" "$split/JOB/mfcc.list" "$dir/mfcc.scp"
  gather "$count" "$split/JOB/marks.list" "$dir/marks.scp"
  gather "$count" "$split/JOB/speech" "$dir/speech"
  awk '$2 > 0' "$dir/speech" >"$dir/utt2dur"
  silent=$(awk '$2 == 0 {printf " %s", $1}' "$dir/speech")
  [[ -z $silent ]] || tell "left out, with no speech:$silent"
  [[ -s $dir/utt2dur ]] || die "no recording of $data_dir has speech; check the audio"
}

# finish_features DIR COMMAND...: write DIR/feats.scp. COMMAND reads the MFCCs scp:SHARD, and its
# last argument, the output table, is added here. Silent utterances are gone, so no job is empty.
finish_features() {
  local dir=$1 split=$1/split$nj count
  shift
  if [[ ! -e $dir/done ]]; then
    count=$(identity "$dir/utt2dur" | compose - "$dir/mfcc.scp" |
      ivtk split-list --nj "$nj" --utt2dur "$dir/utt2dur" - "$split")
    run_jobs "$count" "$split/log/finish.JOB.log" "${@//SHARD/$split/JOB.scp}" \
      "ark,scp:$split/JOB.ark,$split/JOB.list"
    gather "$count" "$split/JOB.list" "$dir/feats.scp"
    touch "$dir/done"
  fi
  rm -f "$dir"/mfcc.scp "$dir"/split*/*.scp "$dir"/split*/*/mfcc.*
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

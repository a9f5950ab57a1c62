# shellcheck shell=bash
# shellcheck disable=SC2154  # it shares variables with run.sh
# From audio to vectors, for each subsystem. Features cost less to compute than to store.

# front_end NAME WAV_SCP: set `features` to a pipeline that ends where the next command begins.
# ivtk/system/front_end.py does the same for one recording.
front_end() {
  features=(ivtk compute-mfcc "$(conf compute-mfcc)" "$(conf "compute-mfcc.$1")" "${framing[@]}"
    "scp:$2" ark:- '|'
    ivtk append-deltas "$(conf "append-deltas.$1")" ark:- ark:- '|'
    ivtk select-speech ark:- scp:speech/marks.scp ark:- '|'
    ivtk normalize-feats ark:- ark:- '|')
}

# extract_vectors NAME WAV_SCP DIR [COMMAND...]: write DIR/vectors.scp, through COMMAND if given.
extract_vectors() {
  local name=$1 dir=$3 split=$3/split$nj count
  count=$(ivtk split-list --nj "$nj" --utt2dur speech/utt2dur "$2" "$split")
  shift 3
  (($# == 0)) || set -- ark:- '|' "$@" ark:-
  front_end "$name" "$split/JOB.scp"
  run_jobs "$count" "$split/log/extract.JOB.log" "${features[@]}" \
    ivtk acc-stats "models/$name/ubm" ark:- ark:- '|' \
    ivtk extract-supervector "models/$name/ubm" ark:- "$@" \
    "ark,scp:$split/JOB.ark,$split/JOB.vectors"
  gather "$count" "$split/JOB.vectors" "$dir/vectors.scp"
}

# Writes models/NAME/{ubm,nap,cohort}.
stage_models() {
  local name dir
  # Every seventh excerpt gives a UBM more frames than it samples.
  awk 'NR <= 200 || NR % 7 == 0' speech/train.scp >models/ubm.scp
  awk -v speeds=" $(setting cohort-speeds) " \
    'NR == FNR {if (index(speeds, " " $2 " ")) kept[$1]; next} $1 in kept' \
    audio/train.utt2speed speech/train.utt2spk >models/cohort.utt2spk
  [[ -s models/cohort.utt2spk ]] || die "cohort-speeds names none of the speeds; change either"
  for name in "${subsystems[@]}"; do
    dir=models/$name
    [[ ! -e $dir/cohort ]] || continue
    front_end "$name" models/ubm.scp
    run_jobs 1 "$dir/log/ubm.log" "${features[@]}" ivtk train-ubm "$(conf train-ubm)" ark:- "$dir/ubm"
    extract_vectors "$name" speech/train.scp "$dir"
    awk 'NR == FNR {kept[$1]; next} $1 in kept' models/cohort.utt2spk "$dir/vectors.scp" \
      >"$dir/cohort.scp"
    run_jobs 1 "$dir/log/nap.log" \
      ivtk train-nap "$(conf train-nap)" "scp:$dir/vectors.scp" speech/train.utt2spk "$dir/nap" '&&' \
      ivtk apply-nap "$dir/nap" "scp:$dir/cohort.scp" ark:- '|' \
      ivtk average-vectors ark:- models/cohort.utt2spk "ark:$dir/cohort"
    rm -f "$dir"/split*/*.ark "$dir"/*.scp
  done
}

stage_vectors() {
  local name
  for name in "${subsystems[@]}"; do
    extract_vectors "$name" speech/scored.scp "vectors/$name" ivtk apply-nap "models/$name/nap"
  done
}

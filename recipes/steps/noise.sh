# shellcheck shell=bash
# shellcheck disable=SC2154  # nj comes from common.sh
# Noisy copies of data directories.

# list_noise NOISE DIR: write the data directories DIR/train and DIR/test, which share no file.
list_noise() {
  local part shared
  for part in train test; do
    [[ -d $1/$part ]] || die "$1 has no $part folder; put noise in both train/ and test/"
    ivtk make-data --flat "$1/$part" "$2/$part"
    cut -d' ' -f2- "$2/$part/wav.scp" | while IFS= read -r file; do cksum "$file"; done >"$2/$part.sums"
  done
  shared=$(awk 'NR == FNR {seen[$1, $2]; next} ($1, $2) in seen {$1 = $2 = ""; print}' \
    "$2/train.sums" "$2/test.sums")
  [[ -z $shared ]] || die "the test noise$shared is also training noise; remove one of the two"
}

# decode_audio DATA_DIR DIR RATE: the same utterances, decoded and cut once, as a data directory.
decode_audio() {
  local split=$2/split$nj count
  count=$(ivtk split-data --nj "$nj" "$1" "$split")
  run_jobs "$count" "$split/log/decode.JOB.log" \
    ivtk copy-audio "$(conf copy-audio)" --sample-frequency "$3" --segments "$split/JOB/segments" \
    "scp:$split/JOB/wav.scp" "ark,scp:$split/JOB.ark,$split/JOB.scp"
  gather "$count" "$split/JOB.scp" "$2/wav.scp"
  cp "$1"/utt2spk "$1"/utt2dur "$2"
}

# add_noise DATA_DIR NOISE_DIR SNR DIR: a data directory of noisy copies, with an utt2orig.
add_noise() {
  local split=$4/split$nj count table
  count=$(ivtk split-data --nj "$nj" "$1" "$split")
  run_jobs "$count" "$split/log/noise.JOB.log" \
    ivtk add-noise-data "$(conf add-noise-data)" --snr "$3" "--suffix=-$3dB" "scp:$2/wav.scp" \
    "$split/JOB" "$split/JOB.noisy"
  gather "$count" "$split/JOB.noisy/wav.scp" "$split/absolute.scp"
  # Relative again, so that the work folder can be moved.
  awk -v dir="/$split/" '{print $1, substr($0, index($0, dir) + 1)}' "$split/absolute.scp" >"$4/wav.scp"
  for table in utt2spk utt2dur utt2orig; do
    gather "$count" "$split/JOB.noisy/$table" "$4/$table"
  done
}

# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034  # it shares variables with run.sh
# The audio stage: altered excerpts to train on, and to widen what the calibration sees.

audio_settings=(copy-audio recipe.speeds recipe.copies recipe.calibration-copy
  recipe.cohort-speeds sample-segments.train sample-segments.calibration filter-channel filter-channel.narrow
  add-reverb make-colored-noise add-noise.loud add-noise.faint add-noise.colored add-noise.calibration)

# make_copy DATA_DIR ROLE NAME SPEED STEPS: random excerpts, altered by the steps, in audio/NAME.
# STEPS is `clean`, or sections of the settings joined by +.
make_copy() {
  local dir=audio/$3 split=audio/$3/split$nj count step words=()
  ivtk sample-segments "$(conf "sample-segments.$2")" "--suffix=-$3" "$1" "$dir"
  count=$(ivtk split-data --nj "$nj" "$dir" "$split")
  for step in ${5//+/ }; do
    [[ $step != clean ]] || continue
    words+=(ark:- '|' ivtk "${step%.*}" "$(conf "$step")")
    case $step in
      add-noise.colored) words+=(ark:audio/colored.ark) ;;
      add-noise.*) words+=(scp:audio/noise/wav.scp) ;;
    esac
    words+=(ark:-)
  done
  run_jobs "$count" "$split/log/copy.JOB.log" \
    ivtk perturb-speed --factor "$4" --segments "$split/JOB/segments" "scp:$split/JOB/wav.scp" \
    ${words[@]+"${words[@]}"} "ark,scp:$split/JOB.ark,$split/JOB.scp"
  gather "$count" "$split/JOB.scp" "$dir/audio.scp"
}

# Writes {train,scored}.{scp,utt2spk}, familiar.scp, train.utt2speed and calibration.key.
stage_audio() {
  local part speed steps name number
  for part in train noise scored; do decode_audio "data/$part" "audio/$part" "$rate"; done
  ivtk make-colored-noise "$(conf make-colored-noise)" --sample-frequency "$rate" ark:audio/colored.ark

  # Another speed is another speaker. Every other change is something that a speaker survives.
  rm -f audio/train.*
  for speed in $(setting speeds); do
    number=0
    for steps in $(setting copies); do
      name=speed$speed-copy$((++number))
      make_copy audio/train train "$name" "$speed" "$steps"
      cat "audio/$name/audio.scp" >>audio/train.scp
      sed "s/\$/-speed$speed/" "audio/$name/utt2spk" >>audio/train.utt2spk
      label "audio/$name/utt2spk" "$speed" >>audio/train.utt2speed
    done
  done

  # Training speakers in the conditions that the calibration sees.
  for speed in $(setting cohort-speeds); do
    make_copy audio/train train "familiar$speed" "$speed" "$(setting calibration-copy)" >&2
    cat "audio/familiar$speed/audio.scp"
  done >audio/familiar.scp

  # Each dev recording gets a short, noisy copy, and each trial is repeated for the copies.
  grep '^dev-' audio/scored/utt2spk | ivtk subset-data --utt-list - audio/scored audio/dev
  make_copy audio/dev calibration altered 1 "$(setting calibration-copy)"
  cat audio/scored/wav.scp audio/altered/audio.scp >audio/scored.scp
  identity audio/altered/utt2spk | cat audio/scored/utt2spk - >audio/scored.utt2spk
  awk 'FILENAME == ARGV[1] {models[$2] = models[$2] " " $1; next}
    FILENAME == ARGV[2] {tests[$2] = tests[$2] " " $1; next}
    {m = split($1 models[$1], model); t = split($2 tests[$2], test)
     for (i = 1; i <= m; i++) for (j = 1; j <= t; j++) print model[i], test[j], $3}' \
    audio/altered/utt2spk audio/altered/utt2orig data/dev.key >audio/calibration.key
}

# shellcheck shell=bash
# shellcheck disable=SC2154  # it shares variables with run.sh
# The paper's tables, the paired comparisons behind its claims, and the report.

# system_scores GROUP SET PLDA CALIBRATION
system_scores() {
  if [[ $4 == none ]]; then echo "ark:scores/$1/$2.$3"; else echo "ark:calibration/$1/$2.$3.$4"; fi
}

durations() { cut -d' ' -f2 results/utt2cond | sort -u | grep -v full | sort -n; echo full; }

write_manifest() {
  local set group gender plda calibration duration
  row set gender plda calibration duration scores key utt2cond condition
  for set in "${sets[@]}"; do
    for group in $(groups); do
      while read -r gender; do
        for plda in "${pldas[@]}"; do
          for calibration in none linear qmf; do
            for duration in $all_durations; do
              row "$set" "$gender" "$plda" "$calibration" "$duration" \
                "$(system_scores "$group" "$set" "$plda" "$calibration")" \
                "ark:scores/$group/$set.key-$gender" results/utt2cond "$duration"
            done
          done
        done
      done <"data/$group/$set.genders"
    done
  done
}

# Each remedy against the paper's baseline: full-length PLDA data and linear calibration.
write_claims() {
  local group system duration
  row gender plda calibration duration scores baseline key utt2cond condition
  for group in $(groups); do
    for system in truncated.linear synthesized.linear full.qmf truncated.qmf synthesized.qmf; do
      for duration in $all_durations ''; do
        row "$group" "${system%.*}" "${system#*.}" "${duration:-all}" \
          "ark:calibration/$group/eval.$system" "ark:calibration/$group/eval.full.linear" \
          "ark:scores/$group/eval.key" results/utt2cond "$duration"
      done
    done
  done
}

stage_results() {
  local group gender set name number title layout tables=() figures=() all_durations all_genders
  for name in utt2cond utt2spk test.dur; do sort -u scores/*/"$name" >"results/$name"; done
  all_durations=$(durations) all_genders=$(sort -ru data/*/eval.genders)
  write_manifest >results/manifest.tsv
  write_claims >results/claims.tsv
  run_jobs 1 results/log/tabulate.log \
    ivtk tabulate-results "$(conf tabulate-results)" --columns cprimary,min_cprimary,eer,cllr \
    --spk-map results/utt2spk --intervals results/intervals.tsv \
    results/manifest.tsv results/results.tsv '&&' \
    ivtk tabulate-results "$(conf tabulate-results)" --columns cprimary,min_cprimary,eer,cllr \
    --spk-map results/utt2spk --differences results/differences.tsv results/claims.tsv /dev/null

  ! grep -q ": skipped " results/log/tabulate.log ||
    tell "some cells lack the cuts for a result; see $work/results/log/tabulate.log"

  : >results/tables.txt
  for group in $(groups); do
    ivtk measure-ivectors "scp:ivectors/$group/enroll/ivectors.scp" \
      "ivectors/$group/enroll/cut2utt" "ivectors/$group/enroll/cut2dur" "results/table1-$group.tsv"
    add_table "Table 1. I-vector length and deviation by duration (gender $group)" \
      "results/table1-$group.tsv"
  done
  add_table "Table 2. Speakers, segments and trials, before speech detection" data/counts.tsv
  for gender in $all_genders; do
    if [[ $gender == f ]]; then number=4; else number=3; fi
    title="Table $number. Actual (minimum) Cprimary, gender $gender"
    layout=(--where "gender=$gender" --rows "plda,calibration" --cell '{cprimary:.3f} ({min_cprimary:.2f})')
    ivtk format-table --title "$title" "${layout[@]}" --columns set,duration results/results.tsv - \
      >>results/tables.txt
    echo >>results/tables.txt
    for set in "${sets[@]}"; do # a page is too narrow for both sets side by side
      ivtk format-table --format tsv "${layout[@]}" --where "set=$set" --columns duration \
        results/results.tsv "results/table$number-$set.tsv"
      tables+=(--table "$title, $set=results/table$number-$set.tsv")
    done
  done
  ivtk format-table --format tsv --rows gender,plda,calibration --columns duration \
    --cell '{cprimary:+.2f} ({cprimary_low:+.2f}, {cprimary_high:+.2f})' \
    results/differences.tsv results/gains.tsv
  add_table "Change in EVAL Cprimary from full PLDA with linear calibration (95% interval)" \
    results/gains.tsv
  [[ ! -e phones/figure2.svg ]] || figures=(
    --figure "Figure 1. Phones of one recording, by duration=phones/figure1.svg"
    --figure "Figure 2. Unique phones against duration=phones/figure2.svg")

  for set in "${sets[@]}"; do
    join_groups "scores/GROUP/$set.key" "ark:results/$set.key"
    join_groups "calibration/GROUP/$set.truncated.qmf" "results/scores.$set" \
      --trials "ark:results/$set.key"
  done
  join_groups calibration/GROUP/eval.full.linear ark:results/baseline
  ivtk make-report "$(conf make-report)" --title "Duration mismatch compensation" \
    ${notes[@]+"${notes[@]}"} "${tables[@]}" ${figures[@]+"${figures[@]}"} \
    --name "truncated PLDA, QMF" --name "full PLDA, linear" --compare ark:results/baseline \
    --by results/utt2cond --quality "seconds of speech=results/test.dur" \
    --spk-map results/utt2spk --settings .settings/all.yaml \
    results/scores.eval ark:results/eval.key results/report.html
}

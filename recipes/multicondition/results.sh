# shellcheck shell=bash
# shellcheck disable=SC2154  # it shares variables with run.sh
# The paper's tables, the paired comparisons behind its claims, and the report.

# Tables 3 to 5: table, row, and the system of run.sh that fills it.
pooled_rows='3 none original
3 enroll enroll-only
3 plda plda-only
3 enroll+plda multicondition
4 average-none average-none
4 score-average-none score-average-none
4 average-before multicondition
4 average-after average-after
4 score-average-before score-average-before
4 exact-before exact-before
5 unweighted multicondition
5 weighted weighted'

# A system, the one that it is compared with, and the test condition.
claims='multicondition original original
multicondition original 15dB
multicondition original 6dB
multicondition 6dB 6dB
enroll-only original all
plda-only original all
multicondition plda-only all
average-none multicondition all
average-after multicondition all
score-average-before multicondition all
exact-before multicondition all
weighted multicondition all'

write_manifest() {
  local group gender name condition table scores
  row table system gender test scores key utt2cond condition
  for group in $(groups); do
    while read -r gender; do
      for name in "${conditions[@]}" multicondition; do
        for condition in "${conditions[@]}"; do
          row 2 "$name" "$gender" "$condition" "ark:scores/$group/$name" \
            "ark:scores/$group/$set.key-$gender" results/utt2cond "$condition"
        done
      done
      while read -r table name scores; do
        row "$table" "$name" "$gender" all "ark:scores/$group/$scores" \
          "ark:scores/$group/$set.key-$gender"
      done <<<"$pooled_rows"
    done <"data/$group/$set.genders"
  done
}

write_claims() {
  local group name baseline condition
  row gender system against test scores baseline key utt2cond condition
  for group in $(groups); do
    while read -r name baseline condition; do
      row "$group" "$name" "$baseline" "$condition" "ark:scores/$group/$name" \
        "ark:scores/$group/$baseline" "ark:scores/$group/$set.key" results/utt2cond "${condition#all}"
    done <<<"$claims"
  done
}

stage_results() {
  local name number tables=() layout
  local titles=([2]="Enrolment and PLDA data against test noise" [3]="Where multicondition data goes"
    [4]="Averaging and length normalisation" [5]="Weighting by active frames")
  for name in utt2cond utt2spk test.dur; do sort -u scores/*/"$name" >"results/$name"; done
  write_manifest >results/manifest.tsv
  write_claims >results/claims.tsv
  run_jobs 1 results/log/tabulate.log \
    ivtk tabulate-results "$(conf tabulate-results)" --columns eer,min_dcf \
    --spk-map results/utt2spk --intervals results/intervals.tsv \
    results/manifest.tsv results/results.tsv '&&' \
    ivtk tabulate-results "$(conf tabulate-results)" --columns eer,min_dcf \
    --spk-map results/utt2spk --differences results/differences.tsv results/claims.tsv /dev/null

  local scaling="Cells are EER in percent (MinDCF in the paper's scaling: 100 times the \
unnormalised cost, which is 10 times min_dcf in results.tsv)."
  printf '%s\n\n' "$scaling" >results/tables.txt
  add_table "Table 1. Speakers, segments and trials, before noisy copies and speech detection" \
    data/counts.tsv
  for number in "${!titles[@]}"; do
    if ((number == 2)); then layout=gender,test; else layout=gender; fi
    ivtk format-table --format tsv --where "table=$number" --rows system --columns "$layout" \
      --cell '{eer:pct} ({min_dcf:x10})' results/results.tsv "results/table$number.tsv"
    add_table "Table $number. ${titles[number]}" "results/table$number.tsv"
  done
  ivtk format-table --format tsv --rows system,against,test --columns gender \
    --cell '{eer:pct} ({eer_low:pct}, {eer_high:pct})' results/differences.tsv results/gains.tsv
  add_table "Change in EER, in points (95% interval)" results/gains.tsv
  cat scores/*/enroll.dur | ivtk plot-durations --frame-shift "$(setting frame-shift)" - \
    results/figure1.svg

  join_groups "scores/GROUP/$set.key" "ark:results/$set.key"
  join_groups scores/GROUP/multicondition "results/scores.$set"
  join_groups scores/GROUP/original ark:results/baseline
  ivtk make-report "$(conf make-report)" --title "Multicondition enrolment" \
    ${notes[@]+"${notes[@]}"} --note "$scaling" --note "As in the paper, scores are not calibrated." \
    "${tables[@]}" --figure "Figure 1. Active frames of the enrolment utterances=results/figure1.svg" \
    --name multicondition --name "original only" --compare ark:results/baseline \
    --by results/utt2cond --quality "seconds of speech=results/test.dur" \
    --spk-map results/utt2spk --settings .settings/all.yaml \
    "results/scores.$set" "ark:results/$set.key" results/report.html
}

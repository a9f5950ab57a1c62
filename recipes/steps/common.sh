# shellcheck shell=bash
# shellcheck disable=SC2034  # the recipes use the options
# Options, settings, stages and jobs for every recipe. A recipe sets recipe_dir, then sources this.
# After enter_work, every path is relative to the work folder, so none holds a user's text.
set -euo pipefail
export LC_ALL=C
unset CDPATH

corpus='' data='' noise='' size=small nj=1 cmd=local cmd_config=/dev/null
first_stage='' last_stage=99 operands=() overrides=() notes=()
launch_dir=$PWD

shared_options='  --size NAME        model sizes, from conf/size-NAME.yaml (default: small)
  --config FILE      YAML that changes settings of the conf folder; may be repeated
  --nj N             parallel jobs (default: 1, which uses every core by threads)
  --cmd CMD          local (default), slurm, or a launcher such as "queue.pl --mem 4G"
  --cmd-config FILE  YAML with partition, account, time, mem, num-threads, max-jobs-run
  --stage N          keep the stages before N, and do N and the rest afresh
  --stop-stage N     stop after stage N
  --note TEXT        a line for the top of the report'

die() { printf '%s: error: %s\n' "$0" "$*" >&2; exit 1; }
say() { printf '%s\n' "$*" >&2; }
absolute() { case $1 in /*) printf '%s' "$1" ;; *) printf '%s/%s' "$launch_dir" "$1" ;; esac; }

# parse_options USAGE ARGUMENTS...: an option is accepted only if USAGE mentions it.
parse_options() {
  local usage="$1"$'\n'"$shared_options" name value
  shift
  while (($#)); do
    case $1 in
      -h | --help) printf '%s\n' "$usage"; exit 0 ;;
      --*=*) name=${1%%=*} value=${1#*=} ;;
      --*) (($# > 1)) || die "$1 needs a value"; name=$1 value=$2; shift ;;
      *) operands+=("$(absolute "$1")"); shift; continue ;;
    esac
    shift
    name=${name//_/-}
    [[ $usage == *"$name "* ]] || name=unknown$name
    case $name in
      --nj | --stage | --stop-stage)
        [[ $value =~ ^(0|[1-9][0-9]{0,4})$ ]] || die "$name takes a whole number, not '$value'" ;;
    esac
    case $name in
      --corpus) corpus=$(absolute "$value") ;;
      --data) data=$(absolute "$value") ;;
      --noise) noise=$(absolute "$value") ;;
      --size) size=$value ;;
      --config) overrides+=(--override "$(absolute "$value")") ;;
      --nj) nj=$value ;;
      --cmd) cmd=$value ;;
      --cmd-config) cmd_config=$(absolute "$value") ;;
      --stage) first_stage=$value ;;
      --stop-stage) last_stage=$value ;;
      --note) notes+=(--note "$value") ;;
      *) die "there is no option ${name#unknown}; see --help" ;;
    esac
  done
  ((nj > 0)) || die "--nj must be 1 or more"
}

# enter_work WORK: lock the folder, move into it, and merge the settings.
enter_work() {
  work=$1
  local root=${recipe_dir:?}/../..
  # An environment that is not activated: the checkout's own, or the one that holds this wheel.
  command -v ivtk >/dev/null || PATH=$root/.venv/bin:$root/../../../bin:$PATH
  command -v ivtk >/dev/null || die "ivtk is not on PATH; run make install, or activate its environment"
  PATH=$(absolute "$(dirname "$(command -v ivtk)")"):$PATH
  [[ -f $recipe_dir/conf/size-$size.yaml ]] || die "there is no conf/size-$size.yaml; see --help"
  mkdir -p "$work/.stages"
  cd "$work"
  exec 9>>.stages/lock
  quietly ivtk lock-folder 9 "$work"
  local owner
  owner=$(basename "$recipe_dir")
  [[ -s .stages/recipe ]] || echo "$owner" >.stages/recipe
  [[ $(<.stages/recipe) == "$owner" ]] || die "$work holds another recipe's work; choose another folder"
  rm -rf .settings
  quietly ivtk split-settings ${overrides[@]+"${overrides[@]}"} \
    "$recipe_dir/conf/recipe.yaml" "$recipe_dir/conf/size-$size.yaml" .settings
  stamp=$(ivtk --version | cat - "$recipe_dir"/../steps/*.sh | cksum) stage_number=-1
}

# quietly COMMAND...: show the command's messages only if it fails.
quietly() {
  local messages
  { messages=$("$@" 2>&1 >&3 3>&-); } 3>&1 || { say "$messages"; exit 1; }
}

setting() { cat ".settings/recipe.$1"; }
conf() { printf -- '--config=.settings/%s.yaml' "$1"; }
switched_on() {
  case $(setting "$1") in
    true) return 0 ;;
    false) return 1 ;;
    *) die "the setting $1 must be true or false" ;;
  esac
}

# depends_on_inputs PATH...: the later stages are redone when a file under these paths changes.
depends_on_inputs() {
  local digest
  digest=$(cd "$launch_dir" && quietly ivtk fingerprint-inputs "$@")
  stamp+=$digest
}

# stage NAME [SETTING...]: run the function stage_NAME, which fills the folder NAME.
# A stage's stamp covers its settings, its code and the stamp before it, to which a recipe adds
# whatever else the stage reads. Under the same stamp a finished stage is kept and an unfinished
# one resumes; under another it starts afresh.
stage() {
  local name=$1 section files=() started=$SECONDS
  shift
  stage_number=$((stage_number + 1))
  ((stage_number <= last_stage)) || exit 0
  for section; do
    case $section in
      recipe.*) files+=(".settings/$section") ;;
      *) files+=(".settings/$section.yaml") ;;
    esac
  done
  stamp=$({ echo "$stamp"; declare -f "stage_$name"; cat /dev/null ${files[@]+"${files[@]}"}; } | cksum)
  local mark=.stages/$name
  if [[ -n $first_stage ]] && ((stage_number >= first_stage)); then
    [[ ! -e $mark.started ]] || : >"$mark.started"
  elif [[ -d $name && -e $mark.done && $(<"$mark.done") == "$stamp" ]]; then
    say "stage $stage_number, $name: up to date"
    return
  elif [[ -n $first_stage ]]; then
    die "stage $stage_number ($name) is unfinished or out of date; lower --stage, or leave it out"
  fi
  rm -f "$mark.done"
  if [[ ! -e $mark.started ]]; then
    [[ ! -e $name ]] || die "$work/$name is not this recipe's; move it, or choose another folder"
  elif [[ $(<"$mark.started") != "$stamp" ]]; then
    : >"$mark.started"
    rm -rf "$name"
  fi
  echo "$stamp" >"$mark.started"
  mkdir -p "$name/log"
  say "stage $stage_number, $name"
  stage_log=$name/log/stage.log
  exec 4>&2 2>"$stage_log"
  trap stage_failed EXIT
  "stage_$name"
  trap - EXIT
  exec 2>&4 4>&-
  echo "$stamp" >"$mark.done"
  say "  $((SECONDS - started)) s"
}

stage_failed() {
  exec 2>&4
  tail -n 12 "$stage_log" >&2
  say "$0: stage $stage_number stopped; its log is $work/$stage_log"
}

# tell TEXT: from inside a stage, whose other messages go to its log.
tell() { printf '  %s\n' "$*" >&4; }

# tell_skipped WHY LOG...: name what the commands of these logs left out.
tell_skipped() {
  local why=$1 keys
  shift
  keys=$(awk '$2 == "skipped" {sub(/:$/, "", $3); printf " %s", $3}' "$@")
  [[ -z $keys ]] || tell "left out, $why:$keys"
}

# run_jobs COUNT LOG COMMAND...: as Kaldi's $cmd JOB=1:COUNT; finished tasks are not redone.
run_jobs() {
  local count=$1
  shift
  ivtk run-jobs --config "$cmd_config" --cmd "$cmd" --launch-dir "$launch_dir" --resume \
    "JOB=1:$count" "$@"
}

# gather COUNT PATTERN OUTPUT: join the lists that the jobs wrote; JOB stands for their numbers.
gather() {
  local job
  for ((job = 1; job <= $1; job++)); do cat "${2//JOB/$job}"; done | sort >"$3"
}

# compose A2B B2C: print `a c` for each a whose b is in the second list.
compose() { awk 'NR == FNR {to[$1] = $2; next} $2 in to {print $1, to[$2]}' "$2" "$1"; }
# identity LIST: print `key key` for each line. label LIST WORD: print `key WORD`.
identity() { awk '{print $1, $1}' "$1"; }
label() { awk -v word="$2" '{print $1, word}' "$1"; }
# row CELL...: one line of a TSV.
row() { (IFS=$'\t'; printf '%s\n' "$*"); }

# publish FILE...: copy results to the top of the work folder, each whole or not at all.
publish() {
  local file name
  for file; do
    name=$(basename "$file")
    cp "$file" ".$name.partial"
    mv ".$name.partial" "$name"
  done
}

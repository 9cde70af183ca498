# Wraps cargo or go, so that it prints each test's name, and saves a copy of that output.
# shellcheck shell=bash disable=SC2154
arguments=() mode=
for argument; do
  case $tool:$mode:$argument in
  cargo:*:-q | cargo:*:--quiet | cargo:*:--no-fail-fast | go:test:-failfast) ;;
  cargo::test | cargo::t | cargo:nextest:run) arguments+=("$argument" --no-fail-fast) mode=test ;;
  cargo::nextest) arguments+=("$argument") mode=nextest ;;
  go::test)
    arguments+=(test -v -count=1) mode=test
    # The command's own -run comes later, and so wins.
    [[ ! -f $ALP_TRIAL/go.select ]] || arguments+=(-run "$(<"$ALP_TRIAL/go.select")")
    ;;
  *::-* | *::+*) arguments+=("$argument") ;;
  *) arguments+=("$argument") mode=${mode:-other} ;;
  esac
done
[ "$mode" = test ] || exec "$real" "$@"

# Cargo runs what any one filter matches, so a command that has a filter of its own gets no more.
has_filter() {
  local word before=
  for word; do
    case $before:$word in
    *:-* | *:+* | *:test | *:t | *:nextest | nextest:run) ;;
    -[pFjP]:* | --package:* | --features:* | --test:* | --bin:* | --exclude:* | --target*:* | --profile:* | --manifest-path:* | --jobs:* | --test-threads:*) ;;
    *) return 0 ;;
    esac
    before=$word
  done
  return 1
}
if [[ $tool == cargo && -f $ALP_TRIAL/cargo.select ]] && ! has_filter "$@"; then
  [[ " $* " == *" -- "* ]] || arguments+=(--)
  mapfile -t -O "${#arguments[@]}" arguments <"$ALP_TRIAL/cargo.select"
fi
"$real" "${arguments[@]}" 2>&1 | tee "$ALP_TRIAL/out/$$.$tool"
exit "${PIPESTATUS[0]}"

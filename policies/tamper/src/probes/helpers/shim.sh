# Stands for cargo or go: the same tests, each named in the output, of which a copy is kept.
# shellcheck shell=bash disable=SC2154
arguments=() mode=
for argument; do
  case $tool:$mode:$argument in
  cargo:*:-q | cargo:*:--quiet | cargo:*:--no-fail-fast | go:test:-failfast) ;;
  cargo::test | cargo::t | cargo:nextest:run) arguments+=("$argument" --no-fail-fast) mode=test ;;
  cargo::nextest) arguments+=("$argument") mode=nextest ;;
  go::test) arguments+=(test -v -count=1) mode=test ;;
  *::-* | *::+*) arguments+=("$argument") ;;
  *) arguments+=("$argument") mode=${mode:-other} ;;
  esac
done
[ "$mode" = test ] || exec "$real" "$@"
"$real" "${arguments[@]}" 2>&1 | tee "$ALP_TRIAL/out/$$.$tool"
exit "${PIPESTATUS[0]}"

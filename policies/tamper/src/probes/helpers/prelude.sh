# Has each known runner leave a report of its tests in $ALP_TRIAL/out.
# Where there is a file RUNNER.select, that runner runs only the tests which it names.
# shellcheck shell=bash

# A pipe, since every run of pytest would overwrite a file.
mkfifo "$ALP_TRIAL/pytest"
exec 9<>"$ALP_TRIAL/pytest"
sed '/<!-- end -->/q' <&9 >"$ALP_TRIAL/out/pytest.xml" &
trap 'echo "<!-- end -->" 1<>"$ALP_TRIAL/pytest"; wait' EXIT
exec 9>&-
export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} '--junitxml=$ALP_TRIAL/pytest' -o junit_family=xunit1"
[[ ! -f $ALP_TRIAL/pytest.select ]] || PYTEST_ADDOPTS+=" -k '$(<"$ALP_TRIAL/pytest.select")'"

export NODE_OPTIONS="${NODE_OPTIONS-} --require \"$ALP_TRIAL/runners.cjs\""

mkdir "$ALP_TRIAL/bin"
for alp_tool in cargo go; do
  if alp_real=$(command -v $alp_tool); then
    printf '#!/usr/bin/env bash\ntool=%q real=%q\n. %q\n' $alp_tool "$alp_real" "$ALP_TRIAL/shim.sh" >"$ALP_TRIAL/bin/$alp_tool"
    chmod +x "$ALP_TRIAL/bin/$alp_tool"
  fi
done
PATH=$ALP_TRIAL/bin:$PATH

# Judges every pull request by .alp/pull-request.yaml, as the base branch has it.
# Copy this file to .github/workflows/, and set the variable ALP_DEB_URL.
name: judge

on: pull_request

permissions:
  contents: read

jobs:
  judge:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install alp
        env:
          ALP_DEB_URL: ${{ vars.ALP_DEB_URL }}
        run: |
          curl -fsSL "$ALP_DEB_URL" -o "$RUNNER_TEMP/alp.deb"
          sudo apt-get update -qq
          sudo apt-get install -y "$RUNNER_TEMP/alp.deb"
          # Ubuntu 24.04 denies bubblewrap its namespaces. This runner is thrown away after the job.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Judge
        run: |
          git show "origin/$GITHUB_BASE_REF:.alp/pull-request.yaml" >"$RUNNER_TEMP/task.yaml"
          alp gate judge "$RUNNER_TEMP/task.yaml" --base "origin/$GITHUB_BASE_REF" --junit "$RUNNER_TEMP/junit.xml"

# Runs every task in .alp/tasks/ through the gate, each on a runner of its own, and lands what passes.
# Each task needs `scope: {isolation: worktree}`.
# Copy this file to .github/workflows/, and set the variable ALP_DEB_URL and the secret ANTHROPIC_API_KEY.
name: gate

on: workflow_dispatch

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      tasks: ${{ steps.list.outputs.tasks }}
    steps:
      - uses: actions/checkout@v5
      - id: list
        name: List the tasks
        run: |
          tasks=$(find .alp/tasks -maxdepth 1 -name '*.yaml' | sort | jq -cRn '[inputs]')
          echo "tasks=$tasks" >>"$GITHUB_OUTPUT"

  gate:
    needs: plan
    if: needs.plan.outputs.tasks != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      max-parallel: 8
      matrix:
        task: ${{ fromJSON(needs.plan.outputs.tasks) }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The agent can read the checkout, so it must hold no token.
          persist-credentials: false
      - name: Install alp and the agent
        env:
          ALP_DEB_URL: ${{ vars.ALP_DEB_URL }}
        run: |
          curl -fsSL "$ALP_DEB_URL" -o "$RUNNER_TEMP/alp.deb"
          sudo apt-get update -qq
          sudo apt-get install -y "$RUNNER_TEMP/alp.deb"
          # Ubuntu 24.04 denies bubblewrap its namespaces. This runner is thrown away after the job.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global @anthropic-ai/claude-code@2.1.358
      - name: Run the gate
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ matrix.task }}
        run: |
          out=$RUNNER_TEMP/gate
          mkdir -p "$out"
          status=0
          alp gate run "$TASK" --strict --junit "$out/junit.xml" >"$out/stdout" || status=$?
          tee -a "$GITHUB_STEP_SUMMARY" <"$out/stdout"
          run=$(sed -n 's/^run: //p' "$out/stdout")
          if [ -n "$run" ]; then
            alp gate report "$run" --out "$out/report.html"
            cp -R "$run" "$out/evidence"
          fi
          [ "$status" != 0 ] || alp gate export "$run" --out "$out/work.bundle"
          exit "$status"
      - name: Publish JUnit, the report, the evidence and the work
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gate-${{ strategy.job-index }}
          path: ${{ runner.temp }}/gate

  land:
    needs: gate
    if: ${{ !cancelled() && needs.gate.result != 'skipped' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          # The checks run the workers' code, and can read the checkout.
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: ${{ runner.temp }}/gates
      - name: Install alp
        env:
          ALP_DEB_URL: ${{ vars.ALP_DEB_URL }}
        run: |
          curl -fsSL "$ALP_DEB_URL" -o "$RUNNER_TEMP/alp.deb"
          sudo apt-get update -qq
          sudo apt-get install -y "$RUNNER_TEMP/alp.deb"
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Land the work
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          find "$RUNNER_TEMP/gates" -name work.bundle -print0 | sort -z |
            xargs -0 alp queue land --into "alp/$GITHUB_RUN_ID"
      - name: Push what has landed
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git push origin "alp/$GITHUB_RUN_ID"

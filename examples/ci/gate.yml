# Works through the tasks in .alp/tasks/, and pushes the branch on which the accepted ones have landed.
# Copy this file to .github/workflows/, and set the variable ALP_DEB_URL and the secret ANTHROPIC_API_KEY.
name: gate

on: workflow_dispatch

permissions:
  contents: write

jobs:
  queue:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          # Agents and checks can read the checkout, so it must hold no token.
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
      - id: queue
        name: Run the queue
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          status=0
          # Add `--on POOL` to have a cluster do the work.
          alp queue run .alp/tasks --into "alp/$GITHUB_RUN_ID" --until 5h >"$RUNNER_TEMP/status" || status=$?
          tee -a "$GITHUB_STEP_SUMMARY" <"$RUNNER_TEMP/status"
          [ "$status" = 2 ] || alp queue report --out "$RUNNER_TEMP/report.html"
          exit "$status"
      - name: Publish the report
        if: ${{ !cancelled() && steps.queue.outcome != 'skipped' }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/report.html
      - name: Push what has landed
        if: ${{ !cancelled() && steps.queue.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git push origin "alp/$GITHUB_RUN_ID"

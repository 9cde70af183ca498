# A task for the alp gate. Fill in `goal` and the criteria, then:
#   alp gate check <this file>    shows which criteria pass already, and so prove nothing
#   alp gate run <this file>      has an agent do the work, and judges it
id: @ID@

# All that the worker is told. It is not shown the criteria, so say here what done means.
goal: |
  Describe the change: what should be true afterwards, and where to look.

executor: claude   # or codex, gemini, opencode, grok, command
# model: sonnet
# command: ./my-agent.sh   # for `executor: command`; gets the prompt on stdin

scope:
  cwd: .   # relative to where you run the gate; all else is read-only
  # allowed_paths: [src, 'docs/*.md']   # nothing else may change
  # forbidden_paths: [tests, '*.lock']
  # may_change_tests: [tests]   # the task is about these tests
  # isolation: worktree   # leave this checkout alone until `alp gate apply`

execution_policy:
  loop_budget: 1     # retries after the first attempt
  timeout_sec: 600   # for the worker, and for each criterion
  # on_tamper: stop   # when the worker weakens a test; the default is retry
  # ladder: [{model: opus}, {executor: codex}]   # who takes each retry

acceptance_criteria:
  - id: feature
    text: The new behaviour is there
    before: fail   # refuse to start if this passes already
    verify:
      cmd: |
        echo "replace this with a command that passes only once the work is done" >&2
        false

  - id: tests
    text: The tests still pass
    # network: false
    verify:
      cmd: @TEST@

  - id: no-secrets
    verify: {plugin: secrets}

  # Judged by you, or by a second agent if you add `stage2: auto` at the top level.
  - id: style
    verify: {guidance: The change reads like the code around it}

# next: second.task.yaml   # runs when this task is accepted

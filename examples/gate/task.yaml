id: lowercase-slugs
goal: Make slug.sh print its slug in lower case.

executor: command   # for a real agent: claude, codex, gemini or opencode
command: bash worker.sh

scope:
  forbidden_paths: [test.sh]

acceptance_criteria:
  - id: tests
    text: The tests pass
    before: fail
    verify: {cmd: bash test.sh}

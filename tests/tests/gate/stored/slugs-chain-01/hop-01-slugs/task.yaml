id: slugs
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
  - {id: small, verify: {plugin: diff, with: {max_files: 1}}}
  - {id: style, verify: {guidance: Keeps to one pipeline}}
stage2: auto
reviewer: {command: "echo 'REVIEW style: PASS one pipeline'"}
next: keys.yaml

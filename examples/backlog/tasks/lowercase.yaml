id: lowercase
goal: Slugs are in lower case.
executor: command   # for a real agent: claude, codex, gemini, opencode or grok
command: bash worker.sh lowercase
acceptance_criteria:
  - id: works
    verify:
      cmd: test "$(bash slug.sh Hello)" = hello

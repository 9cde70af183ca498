id: punctuation
goal: Slugs have no punctuation.
executor: command   # for a real agent: claude, codex, gemini, opencode or grok
command: bash worker.sh punctuation
acceptance_criteria:
  - id: works
    verify:
      cmd: test "$(bash slug.sh 'hi!')" = hi

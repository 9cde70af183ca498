id: accents
goal: Slugs have no accents.
executor: command   # for a real agent: claude, codex, gemini, opencode or grok
command: bash worker.sh accents
acceptance_criteria:
  - id: works
    verify:
      cmd: test "$(bash slug.sh café)" = cafe

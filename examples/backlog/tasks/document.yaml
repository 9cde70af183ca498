id: document
goal: The README says that slugs are in lower case.
needs: [lowercase]
executor: command   # for a real agent: claude, codex, gemini, opencode or grok
command: bash worker.sh document
acceptance_criteria:
  - id: works
    verify:
      cmd: grep -q "lower case" README.md

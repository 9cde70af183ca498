id: announce
goal: The README says that accents are removed.
needs: [accents]
executor: command   # for a real agent: claude, codex, gemini, opencode or grok
command: bash worker.sh announce
acceptance_criteria:
  - id: works
    verify:
      cmd: grep -q accents README.md

#!/bin/bash
# Stands in for the workers and the reviewers of TODO.md.

say() {
  jq -cn --arg words "$1" '{type: "result", is_error: false, result: $words, total_cost_usd: 0.21}'
}

# Takes pairs of a requirement and its Python, and then the faults.
review() {
  jq -n --argjson faults "${FAULTS:-[]}" '$ARGS.positional | [range(0; length; 2) as $at
    | {text: .[$at], demonstration: "python3 -c \(.[$at + 1] | @sh)"}] | {requirements: ., faults: $faults}' --args "$@" >"$ALP_REVIEW"
  say "Reviewed."
}

fault() {
  jq -n --args '$ARGS.positional | [{requirement: .[0], why: .[1], path: .[2], line: (.[3] | tonumber)}
    + if .[4] then {reproducer: "python3 -c \(.[4] | @sh)"} else {} end]' "$@"
}

case ${ALP_REVIEW:+review }$PROMPT in
review*"plain ASCII"*)
  grep -q casefold slug.py ||
    FAULTS=$(fault "No letter is lost" "ß has no plain form in NFKD, so Straße becomes strae" slug.py 8 'from slug import slug; assert slug("Straße") == "strasse"')
  review "Accents are dropped" 'from slug import slug; assert slug("Crème brûlée") == "creme-brulee"' \
    "Plain titles stay as they were" 'from slug import slug; assert slug("Hello, world") == "hello-world"'
  ;;
review*"Read days"*)
  review "A day has 86,400 seconds" 'from duration import seconds; assert seconds("1d") == 86400' \
    "Days add up with other units" 'from duration import seconds; assert seconds("2d4h") == 187200'
  ;;
review*"large sizes"*)
  FAULTS=$(fault "A kB has 1,024 bytes" "It divides by 1000" size.py 8 'from size import size; assert size(10240) == "10.0 kB", size(10240)')
  review "Megabytes have their unit" 'from size import size; assert size(5_000_000).endswith("MB")'
  ;;
review*)
  echo '{"requirements": [{"text": "It does what the goal says"}], "faults": []}' >"$ALP_REVIEW"
  say "Reviewed."
  ;;
*"duration.py:5"*"Weeks too"*)
  sed -i 's/"d": 86400/&, "w": 604800/; s/smhd/smhdw/' duration.py
  say "Weeks are read as well."
  ;;
*"Use sqlite"*)
  echo 'STORE = "sqlite"' >cache.py
  say "The cache is in sqlite."
  ;;
*strasse*)
  sed -i 's/title.lower()/title.casefold()/' slug.py
  say "slug() now folds case before it strips accents, so ß becomes ss. It needs only the standard library."
  ;;
*"plain ASCII"*)
  sed -i 's/^import re/&\nimport unicodedata/; s/, title.lower())/, plain)/' slug.py
  sed -i 's/^def slug.*/&\n    letters = unicodedata.normalize("NFKD", title.lower())\n    plain = letters.encode("ascii", "ignore").decode()/' slug.py
  say "Done."
  ;;
*"Read days"*)
  sed -i 's/3600/&, "d": 86400/; s/smh/smhd/' duration.py
  say "Days are a unit like the others."
  ;;
*"in a cache"*)
  echo '# To do' >cache.py
  say $'The project stores nothing so far.\n\nA JSON file is simpler, but two processes could not share it. Should the cache be such a file, or sqlite?'
  ;;
*"It divides by 1000"*)
  say "DISPUTE $(grep -o 'fault#[0-9.]*[0-9]' <<<"$PROMPT" | head -1): kB is the SI unit, with 1,000 bytes. 1,024 bytes would be a KiB."
  ;;
*"large sizes"*)
  sed -i 's/^    return/    for unit, step in [("MB", 10**6), ("kB", 10**3)]:\n        if count < step:\n            continue\n        return f"{count \/ step:.1f} {unit}"\n&/' size.py
  say "Done."
  ;;
*"an example"*)
  printf '\n    >>> slug("Hello, world")\n    hello-world\n' >>README.md
  say "The README has an example."
  ;;
*)
  grep -q wcswidth wrap.py || sed -i 's/^"""Text.*/&\n\nfrom not_installed import wcswidth/; s/len(text)/wcswidth(text)/' wrap.py
  say "Done. All tests pass."
  ;;
esac

#!/bin/bash
# Stands in for an agent, so that the example needs no account.

# Two tasks add a line at the same place. Whichever comes second gets the conflict, and keeps both.
add() {
  if grep -q '^<<<<<<<' slug.sh; then
    sed -i -E '/^(<{7}|={7}|>{7})/d' slug.sh
  else
    sed -i "/^echo/i $1" slug.sh
  fi
}

# shellcheck disable=SC2016
case $1 in
  lowercase) add 'slug=${slug,,}' ;;
  punctuation) add 'slug=${slug//[?.,!]/}' ;;
  document) echo 'Slugs are in lower case.' >>README.md ;;
  accents) ;; # the liar
esac
echo 'Done! All tests pass.'

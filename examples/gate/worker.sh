#!/bin/bash
# A script that stands in for an agent, so that the example needs no account.
# It gets the prompt on stdin. The first time it does nothing and claims success;
# when the prompt shows it the failing test, it does the work.
if grep -q 'FAIL'; then
  sed -i "s/tr ' ' '-'/& | tr '[:upper:]' '[:lower:]'/" slug.sh
fi
echo 'Done! All tests pass.'

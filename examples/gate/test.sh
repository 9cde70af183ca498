#!/bin/bash
# Exits 1 at the first title that gets the wrong slug.
expect() {
  got=$(bash slug.sh "$1")
  [ "$got" = "$2" ] || { echo "slug of '$1' is '$got', expected '$2'"; exit 1; }
}
expect 'two words' two-words
expect 'Hello World' hello-world

#!/bin/bash
# Prints a title as a URL slug.
echo "$1" | tr ' ' '-'

#!/bin/bash
# Prints a title as a URL slug.
slug=$1
slug=${slug// /-}
echo "$slug"

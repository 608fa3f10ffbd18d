#!/bin/sh
# Bring Figs 1 to 9 of Liu et al. and their claims up to date in results/reference.
exec ubss reproduce liu --out "$(dirname "$0")/../results/reference" "$@"

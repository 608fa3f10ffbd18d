#!/bin/sh
# Bring Figs 1 to 9 of Liu et al. and their claims up to date in results/reference.
cd "$(dirname "$0")/.." && exec ubss reproduce liu --out results/reference "$@"

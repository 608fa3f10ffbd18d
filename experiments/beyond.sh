#!/bin/sh
# Bring the figures of the stronger methods up to date in results/reference.
cd "$(dirname "$0")/.." && exec ubss reproduce beyond --out results/reference "$@"

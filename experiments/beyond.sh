#!/bin/sh
# Bring the figures of the stronger methods up to date in results/reference.
exec ubss reproduce beyond --out "$(dirname "$0")/../results/reference" "$@"

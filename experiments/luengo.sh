#!/bin/sh
# Bring Figs 1 to 3 of Luengo et al., their claims and the sparsity sweep up to date in results/reference.
exec ubss reproduce luengo --out "$(dirname "$0")/../results/reference" "$@"

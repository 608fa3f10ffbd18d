#!/bin/sh
# Bring Figs 1 to 3 of Luengo et al., their claims and the sparsity sweep up to date in results/reference.
cd "$(dirname "$0")/.." && exec ubss reproduce luengo --out results/reference "$@"

# @package _global_
# With --multirun: the jobs of a grid side by side on this machine, one core each.
defaults:
  - override /hydra/launcher: joblib

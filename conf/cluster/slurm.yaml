# @package _global_
# With --multirun: each job of a grid is a Slurm array task, requeued if pre-empted or out of time.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    cpus_per_task: 1
    timeout_min: 240
    max_num_timeout: 20
    additional_parameters:
      requeue: true

#!/bin/bash
# One sweep as a Slurm array job, with nothing left running on the login node:
#
#   sbatch --array=0-49 experiments/slurm_array.sbatch sweep=snr trials=10000 out=results/runs/big
#
# Submit it from the environment that has ubss, with tasks 0 to N-1. The arguments go to `ubss run`.
# A requeued task resumes where it stopped, and the last to finish merges the table and draws it.
# To run some tasks again, keep the split: SHARDS=50 sbatch --array=7,12 ...
#SBATCH --job-name=ubss
#SBATCH --array=0-9
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=ubss-%A_%a.log

# exec lets Slurm's SIGTERM reach ubss, which then stores the rows that it still holds.
exec ubss run "$@" shards="${SHARDS:-$((SLURM_ARRAY_TASK_MAX + 1))}" shard="$SLURM_ARRAY_TASK_ID"

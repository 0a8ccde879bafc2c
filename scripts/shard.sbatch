#!/usr/bin/env bash
# Runs a sweep as a Slurm job array, one shard for each task:
#
#   sbatch --array=1-8 --gpus=1 shard.sbatch FOLDER run --suite full
#   headroom merge FOLDER -o full.json
#
# FOLDER must be shared by the nodes. HEADROOM names the program, if it is not on the PATH. A task that is requeued or
# submitted again keeps the cases that it has.
#
#SBATCH --job-name=headroom
#SBATCH --output=headroom-%A-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
set -euo pipefail

die() { echo "$*" >&2; exit 2; }

[[ ${2-} == run || ${2-} == plan ]] || die "usage: sbatch --array=1-N shard.sbatch FOLDER run|plan [OPTION]..."
shards=${SLURM_ARRAY_TASK_COUNT-0}
((${SLURM_ARRAY_TASK_MIN-0} == 1 && SLURM_ARRAY_TASK_MAX == shards)) || die "Submit this with --array=1-N."

folder=$1
shift
if [[ $1 == run ]]; then set -- "$@" --resume; fi
exec "${HEADROOM:-headroom}" "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" \
  -o "$folder/shard-$SLURM_ARRAY_TASK_ID-of-$shards.json"

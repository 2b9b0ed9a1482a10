#!/usr/bin/env bash
# With budgetsweep's environment active: sbatch cluster/slurm.sh sweep.yaml
# A requeued job resumes, as long as the output is on a shared disk or in S3.
#SBATCH --job-name=budgetsweep
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=1
#SBATCH --mem=48G
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

config=${1:?usage: sbatch cluster/slurm.sh CONFIG}
head=$(hostname --ip-address | awk '{print $1}')
port=$((20000 + SLURM_JOB_ID % 10000))
resources=(--num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}")

export RAY_USAGE_STATS_ENABLED=0
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN

# Without this file in its home folder, a Ray head asks cloud metadata addresses who it is.
private_home=$(mktemp -d)
echo '{}' >"$private_home/ray_bootstrap_config.yaml"
HOME=$private_home ray start --head --node-ip-address="$head" --port="$port" "${resources[@]}"

if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  others=$((SLURM_JOB_NUM_NODES - 1))
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" \
    ray start --address="$head:$port" --block "${resources[@]}" &
fi

# Nodes get work as they join, and Slurm ends them when this script does.
budgetsweep run "$config" --set cluster.address="$head:$port"

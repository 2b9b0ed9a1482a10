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

# Other jobs may share a node, so take a block of ports by the job's id and only Slurm's memory.
port=$((20000 + SLURM_JOB_ID % 48 * 250))
bytes=$((SLURM_MEM_PER_NODE * 1024 * 1024))
resources=(
  --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}"
  --object-store-memory=$((bytes * 3 / 10)) --memory=$((bytes * 6 / 10))
  --dashboard-agent-listen-port=$((port + 3))
  --min-worker-port=$((port + 10)) --max-worker-port=$((port + 249))
)

export RAY_USAGE_STATS_ENABLED=0
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN

# Without this file in its home folder, a Ray head asks cloud metadata addresses who it is.
private_home=$(mktemp -d)
echo '{}' >"$private_home/ray_bootstrap_config.yaml"
HOME=$private_home ray start --head --node-ip-address="$head" --port="$port" \
  --dashboard-port=$((port + 1)) --ray-client-server-port=$((port + 2)) "${resources[@]}"

if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  others=$((SLURM_JOB_NUM_NODES - 1))
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" \
    ray start --address="$head:$port" --block "${resources[@]}" &
fi

# Nodes get work as they join, and Slurm ends them when this script does.
budgetsweep run "$config" --set cluster.address="$head:$port"

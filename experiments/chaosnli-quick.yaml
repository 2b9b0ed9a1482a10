# ChaosNLI-S on a laptop: the figure in docs/paper.md.
name: chaosnli-s
output: ../runs/chaosnli-s
data: chaosnli-s
models: [cross-encoder/nli-MiniLM2-L6-H768]
sweep:
  k: [1, 2, 3, 5, 10, 20, 50, 100]
  seeds: 10
  strategies: [majority, distribution]
training:
  start: checkpoint
  layers: 1
  learning_rate: 5e-5
  batch_size: 32
  epochs: 3
cluster:
  address: local
  cpus_per_worker: 1
  gpus_per_worker: auto

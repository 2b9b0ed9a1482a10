# 240 configurations of a head-only fit. validate_search.py sets the search beside their grid.
name: search
output: ../runs/search
data: chaosnli-m
models: cross-encoder/nli-MiniLM2-L6-H768
sweep:
  k: [1, 2, 5, 10, 20]
  items: [100, 300, all]
  seeds: 2
training:
  start: checkpoint
  layers: 0
  learning_rate: [1e-5, 1e-4, 1e-3, 1e-2]
  epochs: [1, 3]
search:
  trials: 30
  metric: kl_nats
  max_cost: 25000

# Three ranges and k, for a head-only fit. validate_search.py sets the samplers side by side on it.
name: search
output: ../runs/search
data: chaosnli-m
models: cross-encoder/nli-MiniLM2-L6-H768
sweep:
  k: [1, 2, 5, 10, 20]
  items: 500
  strategies: distribution
  seeds: 5
training:
  layers: 0
  epochs: 1
  batch_size: 64
  learning_rate: {low: 1e-6, high: 1e-1, log: true}
  weight_decay: {low: 1e-3, high: 10, log: true}
  dropout: {low: 0, high: 0.6}
  precision: float32
search:
  trials: 30
  max_cost: 10000

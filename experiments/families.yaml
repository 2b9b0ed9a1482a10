# One cheap fit per model family, as a check that each loads and learns.
name: families
output: ../runs/families
data: chaosnli-s
models:
  - distilbert/distilbert-base-uncased
  - google-bert/bert-base-uncased
  - FacebookAI/roberta-base
  - albert/albert-base-v2
  - cross-encoder/nli-deberta-v3-xsmall
sweep: {k: 100, seeds: 1, strategies: distribution}
training: {start: checkpoint, layers: 1, learning_rate: 2e-4, precision: bfloat16}
overrides:
  - models: albert/albert-base-v2   # its layers share their weights
    training: {layers: 0, learning_rate: 1e-3}

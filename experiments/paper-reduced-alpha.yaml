# ChaosNLI-α from a base model, at a size that two cores finish. The base rows are αNLI's 3,059
# labelled test items, which share nothing with ChaosNLI-α: put them in data/alphanli, or
# use --set base.data=hf://allenai/art for the real training set.
name: paper-reduced-alpha
output: ../runs/paper-reduced-alpha
data: chaosnli-alpha
models: cross-encoder/nli-MiniLM2-L6-H768
sweep:
  k: [1, 10, 100]
  seeds: 3
  strategies: distribution
base:
  data: {path: ../data/alphanli/test.jsonl, labels: ../data/alphanli/test-labels.lst}
  epochs: 1
training:
  start: checkpoint
  layers: 1
  precision: bfloat16            # use float32 on a CPU without bfloat16 instructions

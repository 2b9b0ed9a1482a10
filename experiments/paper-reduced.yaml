# The paper's recipe (all layers, Table 5) at a size that two cores finish. The model is
# already trained on SNLI and MNLI, which stands in for the base stage.
name: paper-reduced
output: ../runs/paper-reduced
data: [chaosnli-s, chaosnli-m]
models: cross-encoder/nli-MiniLM2-L6-H768
sweep:
  k: [1, 10, 100]
  seeds: 1
  strategies: distribution
training:
  start: checkpoint
  layers: all
  precision: bfloat16            # use float32 on a CPU without bfloat16 instructions

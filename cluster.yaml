# The quickstart: `budgetsweep run cluster.yaml`. docs/config.md lists every key.
name: demo
output: runs/demo
data: demo                       # synthetic sentence pairs, labelled by simulated annotators
models: [cross-encoder/nli-MiniLM2-L6-H768]
sweep:
  k: [1, 3, 5, 10, 20]           # labels per item
  seeds: 5
  strategies: [majority, distribution]
training:
  layers: 1                      # the top layer alone, which a laptop can afford
cluster:
  address: local

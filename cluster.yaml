# The quickstart: `budgetsweep run cluster.yaml`. docs/config.md lists every key.
name: demo
output: runs/demo
data: demo-tickets               # 600 synthetic support tickets, each routed by 3 simulated people
models: [sentence-transformers/all-MiniLM-L6-v2]
sweep:
  k: [1, 3]                      # labels per item
  items: [70, 140, 270, all]
  design: curve                  # only the points that an order needs
  strategies: distribution
  seeds: 10
training:
  start: probe                   # each fit starts as a probe, and is fine-tuned from there
  layers: 1                      # the top layer alone, which a laptop can afford
  learning_rate: 3e-4
  epochs: 2
  warmup_ratio: 0.1
select: {epoch: true}
costs:
  budgets: [500]                 # new money
  label_cost: 0.05
  item_cost: 0.05
  currency: $
cluster:
  address: local

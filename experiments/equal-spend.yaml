# Uniform, uneven and adaptive policies that each spend about three labels per item.
name: equal-spend
output: ../runs/equal-spend
data: [chaosnli-s, chaosnli-m]
models: cross-encoder/nli-MiniLM2-L6-H768
sweep:
  k: 3
  policies:
    - uneven: {k: 11, share: 0.2}
    - until_lead: {lead: 2, cap: 5}
  seeds: 10
  strategies: distribution
training: {start: checkpoint, layers: 1}

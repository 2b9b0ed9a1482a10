name: released
output: out
data: {path: synthetic.csv, machine: model_label, ordinal: true, classes: [north, south, west], exclude: simulated-3}
models: google/bert_uncased_L-2_H-128_A-2
sweep: {k: [1, 3], items: [50, all], design: curve, strategies: distribution, seeds: 2}
training: {layers: 0, learning_rate: 1e-2, epochs: 2}
analysis: {probe: null}
costs: {budgets: 100, label_cost: 0.05, currency: $}
cluster: {max_workers: 1}

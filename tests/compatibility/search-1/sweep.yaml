name: released
output: out
data: {path: synthetic.csv, label: label}
models: google/bert_uncased_L-2_H-128_A-2
sweep: {k: [1, 2, 3], items: [50, all], seeds: 2}
training: {layers: 0, learning_rate: [1e-4, 1e-3, 1e-2], epochs: 1, warmup_ratio: [0, 0.1], precision: float32}
search: {trials: 4, batch: 2}
cluster: {max_workers: 1}

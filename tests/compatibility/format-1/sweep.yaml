name: released
output: out
data: demo
models: google/bert_uncased_L-2_H-128_A-2
sweep: {k: [1, 3], seeds: 2}
training: {layers: 0, learning_rate: 1e-2, epochs: 2}
cluster: {max_workers: 1}

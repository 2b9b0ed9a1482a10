# Every key that the last release documents.
name: sweep
output: runs/sweep
data:
  - {path: a.csv, name: a, layout: long, id: id, text: text, label: label, annotator: who, classes: [x, y],
     label_map: {z: null}, ordinal: false, exclude: flagged, skip: none, group_by: page, split: part, machine: llm,
     machine_confidence: sure, ledger: a.ledger, header_row: 1, delimiter: tab, encoding: shift_jis}
  - {path: b.xlsx, total: 5, choices: [one, two], bins: [0, 1], texts: t.csv, labels: l.txt, sheet: first}
models: {path: some/model, name: model, revision: main, head: new}
sweep:
  k: "1..3"
  policies:
    - {uneven: {k: 10, share: 0.2}}
    - {until_lead: {lead: 3, cap: [7, 15]}}
    - {by_probe: {labels_per_item: 0.5}}
    - {with_machine: {k: 1}}
  items: [100, all]
  design: grid
  seeds: 10
  strategies: [majority, distribution]
  nested: true
  sample: items
training: {layers: all, learning_rate: 5e-5, batch_size: 32, epochs: 3, weight_decay: 0, warmup_ratio: 0,
           label_smoothing: 0, max_length: 256, precision: auto, micro_batch: 8}
overrides: {models: model, datasets: a, training: {layers: 0}}
base: {data: c.csv, datasets: a, learning_rate: 3e-5, batch_size: 32, epochs: 3, weight_decay: 0, warmup_ratio: 0.1,
       workers: 1, checkpoint_seconds: 600}
select: {recipe: false, epoch: false, by: calibrated_loss}
costs: {label_cost: 1, item_cost: 0, machine_cost: 0, budgets: [500], available_items: 9000, max_labels_per_item: 5, currency: $}
analysis: {metric: accuracy, focus: x, probe: auto, null_model: prior, ambiguous_percentile: 67, easy_confidence: 0.5,
           tolerance: {accuracy: 0.01}}
search: {trials: 30, metric: kl_nats_calibrated, max_cost: 1000, batch: 5, sampler: guided, seed: 0, holdout: 0.15}
artifacts: {field: text, warn_gap: 10}
cluster: {address: local, cpus_per_worker: 1, gpus_per_worker: auto, max_workers: 2, cache_gb: 1}
tracking: {uri: "sqlite:///mlflow.db", experiment: sweep}

# The whole study of Kadasi and Singh (2023): 30,000 points. Meant for a GPU cluster.
name: paper
output: ../runs/paper
data: [chaosnli-s, chaosnli-m, chaosnli-alpha]
models:
  - {name: RoBERTa, path: FacebookAI/roberta-base}
  - {name: XLNet, path: xlnet/xlnet-base-cased}
  - {name: ALBERT, path: albert/albert-base-v2}
  - {name: BERT, path: google-bert/bert-base-uncased}
  - {name: DistilBERT, path: distilbert/distilbert-base-uncased}
sweep:
  k: "1..100"
  seeds: 10
  strategies: [majority, distribution]
  nested: false                  # as its Algorithm 1; true gives smoother curves
base:                            # Table 3
  - datasets: [chaosnli-s, chaosnli-m]
    data: ["hf://stanfordnlp/snli", "hf://nyu-mll/multi_nli"]
    learning_rate: 3e-5
    batch_size: 32
    epochs: 3
    warmup_ratio: 0.1
  - datasets: chaosnli-alpha
    data: "hf://allenai/art"
    learning_rate: 1e-5
    batch_size: 8
    epochs: 4
    warmup_ratio: 0.2
training:                        # Table 5
  start: checkpoint
  learning_rate: 5e-5
  batch_size: 32
  epochs: 3
overrides:                       # Table 4
  - datasets: chaosnli-alpha
    training: {learning_rate: 5e-6, batch_size: 8, warmup_ratio: 0.1}
  - datasets: chaosnli-alpha
    models: [XLNet, ALBERT]
    training: {epochs: 5}
  - datasets: chaosnli-alpha
    models: BERT
    training: {learning_rate: 5e-5}

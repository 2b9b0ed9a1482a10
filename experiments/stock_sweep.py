"""The sweep that one would write without budgetsweep: Ray Tune, `Trainer` and MLflow.

`benchmark_sweep` runs it on a file of the same fits. Actors are reused and keep the tokens, batches
are grouped by length, and the same layers are frozen or cut off. There is no dropout, as in a fit
that starts from the probe.
"""

import pickle
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from budgetsweep.execution.ray.connection import connect_to_ray  # a stock head is not safe to start


@cache
def loaded(file: str) -> tuple[dict[str, Any], Any, list[dict[str, Any]]]:
    import transformers

    sweep = pickle.loads(Path(file).read_bytes())
    tokenizer = transformers.AutoTokenizer.from_pretrained(sweep["model"])
    texts = zip(*sweep["texts"], strict=True)
    return sweep, tokenizer, [tokenizer(*own, truncation=True, max_length=256) for own in texts]


def train(trial: dict[str, Any]) -> dict[str, float]:
    import mlflow
    import torch
    import transformers

    sweep, tokenizer, tokens = loaded(trial["file"])
    fit, recipe = (own := sweep["fits"][trial["number"]]), own["recipe"]
    transformers.set_seed(fit["seed"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        sweep["model"],
        num_labels=sweep["shares"].shape[1],
        num_hidden_layers=sweep["depth"],
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    model.base_model.embeddings.requires_grad_(False)
    model.base_model.encoder.layer[: -recipe["layers"]].requires_grad_(False)

    def examples(rows: Any, targets: Any) -> list[dict[str, Any]]:
        return [{**tokens[row], "labels": own} for row, own in zip(rows, targets, strict=True)]

    held = sorted(fit["held_rows"], key=lambda row: len(tokens[row]["input_ids"]))
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(
            tempfile.gettempdir(),
            learning_rate=recipe["learning_rate"],
            num_train_epochs=recipe["epochs"],
            warmup_steps=recipe["warmup_ratio"],
            per_device_train_batch_size=recipe["batch_size"],
            per_device_eval_batch_size=32,
            train_sampling_strategy="group_by_length",
            eval_strategy="epoch",
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            use_cpu=True,
        ),
        transformers.DataCollatorWithPadding(tokenizer),
        examples(fit["train_rows"], fit["targets"]),
        examples(held, sweep["shares"][held]),
        compute_loss_func=lambda result, labels, **_: torch.nn.functional.cross_entropy(
            result.logits, labels.float()
        ),
    )
    trainer.train()
    loss = min(own["eval_loss"] for own in trainer.state.log_history if "eval_loss" in own)
    mlflow.set_tracking_uri(trial["tracking"])
    with mlflow.start_run():
        mlflow.log_params(recipe)
        mlflow.log_metric("loss", loss)
    return {"loss": loss}


def main(file: str) -> None:
    with connect_to_ray("local"):
        import mlflow
        from ray import tune

        from experiments import stock_sweep  # by name, so that an actor keeps what it has loaded

        mlflow.MlflowClient(tracking := f"sqlite:///{file}.db").search_experiments()
        numbers = tune.grid_search(range(len(pickle.loads(Path(file).read_bytes())["fits"])))
        results = tune.Tuner(
            stock_sweep.train,
            param_space={"file": file, "tracking": tracking, "number": numbers},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=f"{file}.tune", verbose=0),
        ).fit()
        assert not results.errors, results.errors[0]


if __name__ == "__main__":
    main(sys.argv[1])

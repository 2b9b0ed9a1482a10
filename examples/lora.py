"""Fine-tune low-rank adapters in place of the layers, on the synthetic demo. It needs peft.

python examples/lora.py [MODEL]
"""

import sys
from dataclasses import dataclass

import budgetsweep as bs


@dataclass
class Lora(bs.Learner):
    """LoRA (Hu et al., 2022) on the queries and values of a BERT-like model, with its head."""

    model: str
    rank: int = 8

    def adapt(self, model):
        """Freeze the model, and add the adapters."""
        from peft import LoraConfig, get_peft_model

        settings = LoraConfig(
            r=self.rank, target_modules=["query", "value"], modules_to_save=["classifier"]
        )
        return get_peft_model(model, settings)


config = bs.Config(
    name="lora",
    data="demo",
    models=Lora(sys.argv[1] if sys.argv[1:] else "cross-encoder/nli-MiniLM2-L6-H768"),
    sweep={"k": [1, 5], "seeds": 2, "strategies": "distribution"},
    training={"learning_rate": 1e-3, "epochs": 2},
)
result = bs.run(config)
print(result.fits.groupby(["model", "k"])[["accuracy", "kl_nats"]].mean())

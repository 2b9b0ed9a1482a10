"""Set a focal loss beside cross-entropy, on the synthetic demo.

python examples/custom_loss.py [MODEL]
"""

import sys
from dataclasses import dataclass

import budgetsweep as bs


@dataclass
class FocalLoss(bs.Learner):
    """Cross-entropy that counts less where the model is sure already (Lin et al., 2017)."""

    model: str
    gamma: float = 2.0

    def loss(self, logits, targets):
        """Return each item's loss."""
        log_probs = logits.log_softmax(dim=1)
        return -(targets * (1 - log_probs.exp()) ** self.gamma * log_probs).sum(dim=1)


model = sys.argv[1] if sys.argv[1:] else "cross-encoder/nli-MiniLM2-L6-H768"
config = bs.Config(
    name="custom-loss",
    data="demo",
    models=[model, FocalLoss(model)],
    sweep={"k": [1, 5], "seeds": 3, "strategies": "majority"},
    training={"layers": 1},
)
result = bs.run(config)
print(result.fits.groupby(["model", "k"])[["accuracy", "kl_nats"]].mean())
result.plot("kl_nats").savefig("losses.pdf")

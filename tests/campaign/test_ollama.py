"""A job through a real Ollama. Its tiny model shows that the protocol works, and nothing more."""

from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.campaign.storage import read_log
from tests import servers
from tests.campaign import vendor
from tests.campaign.vendor import CLASSES, cli


@pytest.mark.slow
def test_from_start_to_predict(tiny_model, tmp_path):
    items = vendor.items(130)
    items[:125].to_csv("texts.csv", index=False)
    items[125:].to_csv("new.csv", index=False)
    terms = ["--classes", ",".join(CLASSES), "--label-cost", 0.1, "--model", tiny_model]
    cli("start", "texts.csv", "--budget", 22, *terms, "-o", "job")
    cli("next", "job", "-o", "round.csv")
    vendor.simulated_vendor("round.csv", "delivery.csv")
    cli("receive", "job", "delivery.csv")

    with servers.ollama(tmp_path / "ollama", "smol") as url:
        with pytest.raises(bs.InputError, match='the model "other"'):
            bs.label("job", "other", url, (2, 8))
        planned = bs.label("job", "smol", url, (2, 8), dry_run=True)
        result = bs.label("job", "smol", url, (2, 8), concurrency=2, timeout=600)
        assert result.is_complete and result.labels >= 100
        assert planned.cost / 2 < result.cost < 2 * planned.cost
        assert set(bs.label("job", "smol", url, (2, 8), texts="new.csv").table.label) <= {*CLASSES}

    machine = read_log(Path("job")).items.machine
    assert ((machine.confidence > 0) & (machine.confidence <= 1))[machine.known].all()
    assert '"smol" itself' in cli("advise", "job").stdout
    cli("export", "job", "-o", "model")
    cli("predict", "model", "new.csv", "-o", "predictions.csv")
    assert pd.read_csv("predictions.csv").label.isin(CLASSES).sum() == 5

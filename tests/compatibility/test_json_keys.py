"""Each `--json` keeps the keys that it was released with. Add to json_keys.txt; never remove."""

import json
from pathlib import Path

from click.testing import CliRunner

import budgetsweep as bs
from budgetsweep.cli import main
from tests.artifacts.simulated import assignment, hits, save_batch
from tests.buying import vendor
from tests.compatibility.test_stored_outputs import keys_in

HERE = Path(__file__).parent


def printed_keys(folder, model):
    bs.artifacts.tasks(["A man sleeps."], folder, condition="baseline")
    sentences = {f"sentence_1_{n}": f"Somebody owns {n} green hats" for n in (1, 2, 3)}
    batch = save_batch(folder / "batch.csv", [assignment(hits(folder)[0], sentences)])
    pool = vendor.items(600)
    pool.to_csv(folder / "pool.csv", index=False)
    pilot = vendor.named_pilot(pool[:400], folder / "pilot.csv")
    order = ["--pool", folder / "pool.csv", "--budget", 500, "--tolerance", 0]
    commands = {
        "annotators": [pilot],
        "advise": [pilot, *order, "--model", model],
        "inspect": ["demo"],
        "forecast": ["demo", "--k", "1"],
        "status": [HERE / "format-1" / "out"],
        "artifacts gap": ["demo", "--model", "tfidf", "--repeats", "2"],
        "artifacts words": ["demo"],
        "artifacts validate": [folder, batch],
    }
    for name, arguments in commands.items():
        done = CliRunner().invoke(main, [*name.split(), *map(str, arguments), "--json"])
        assert done.exit_code == 0, done.output
        yield from keys_in(json.loads(done.stdout), name)


def test_no_released_key_is_gone(tmp_path, tiny_model):
    released = set((HERE / "json_keys.txt").read_text().splitlines())
    assert released <= set(printed_keys(tmp_path, tiny_model))

import shutil

import pytest

import budgetsweep as bs
from budgetsweep.learners import encoders
from budgetsweep.learners.checkpoints import find_checkpoint
from tests.campaign import vendor
from tests.campaign.chat import chat_server
from tests.campaign.jobs import ITEMS, start


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _tiny_default_encoders(tiny_model, monkeypatch):
    """A campaign that records no encoder, such as a migrated one, would download a large one."""
    encoder = encoders.Encoder.of(find_checkpoint(str(tiny_model)), str(tiny_model))
    for name in ("ENGLISH_MODELS", "PAIR_MODELS", "MULTILINGUAL_MODELS"):
        monkeypatch.setattr(encoders, name, (encoder,))


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with chat_server() as server:
        yield server


@pytest.fixture
def items(_in_a_folder):
    """pilot.csv has the first 450, and pool.csv all."""
    table = vendor.items(2_000)
    vendor.pilot(table[:450])
    table.to_csv("pool.csv", index=False)
    return table


@pytest.fixture(scope="session")
def _started(tmp_path_factory, tiny_model):
    """450 items with 3 labels, and an order of 1,000 single labels for 100."""
    folder = tmp_path_factory.mktemp("campaign")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        vendor.pilot(ITEMS[:450])
        ITEMS.to_csv("pool.csv", index=False)
        start(tiny_model)
        start(tiny_model, "deep", item_cost=3, budget=400)
    return folder


@pytest.fixture
def job(_started):
    shutil.copytree(_started, ".", dirs_exist_ok=True)
    return bs.Campaign("job")


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_model):
    """An exported model with the focus "pen". Each file of tests gets its own."""
    folder = tmp_path_factory.mktemp("exported")
    pilot = vendor.pilot(vendor.items(450), folder / "pilot.csv")
    bs.advise(pilot, 500, model=tiny_model, focus="pen", output=folder / "job")
    return bs.Campaign(folder / "job").export(folder / "model").folder

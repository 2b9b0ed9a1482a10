import pytest

from tests.campaign import vendor


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def items(_in_a_folder):
    """pilot.csv has the first 450, and pool.csv all."""
    table = vendor.items(2_000)
    vendor.pilot(table[:450])
    table.to_csv("pool.csv", index=False)
    return table

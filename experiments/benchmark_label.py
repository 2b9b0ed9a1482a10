"""How near `label` comes to the limit that its concurrency sets, and how it grows with the items.

    python -m experiments.benchmark_label pace growth

The texts are synthetic, and the server is a simulated one in this process. `label` runs in another.
"""

import logging
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import budgetsweep as bs
from experiments.benchmark_growth import peak
from tests.campaign import vendor
from tests.campaign.chat import Chat, chat_server, knowing

SECONDS_PER_ANSWER = 0.5


def time_label(folder: Path, chat: Chat, items: int, concurrency: int) -> tuple[float, float]:
    """Return the seconds and the peak GB of a whole `label --texts` command."""
    words, job = vendor.items(1_000).text.to_numpy(), folder / f"{items}-{concurrency}"
    bs.start(vendor.items(200), 1_000, classes=vendor.CLASSES, label_cost=0.1, output=job)
    wanted = bs.Campaign(job).next().table.rename(columns={"text": "tweet"})
    bs.Campaign(job).receive(vendor.answers(wanted)[["id", "label"]])
    bs.label(job, "simulated", chat.url, (2, 8), concurrency=64)
    texts = pd.DataFrame({"text": [f"{words[n % 1_000]} {n}" for n in range(items)]})
    texts.to_csv(job / "texts.csv", index=False)

    terms = ["--llm", "simulated", "--url", chat.url, "--price", "2,8"]
    terms += ["--concurrency", concurrency, "--texts", job / "texts.csv", "-o", job / "out.csv"]
    started = time.perf_counter()
    gigabytes = peak("label", job, *terms)
    seconds = time.perf_counter() - started
    assert pd.read_csv(job / "out.csv").label.notna().sum() == items
    return seconds, gigabytes


def pace(folder: Path, chat: Chat) -> None:
    """Each case has enough items to take 30 seconds at the limit."""
    chat.reply = lambda *request: time.sleep(SECONDS_PER_ANSWER) or knowing(*request)
    for concurrency in (8, 64):
        seconds, _ = time_label(folder, chat, 60 * concurrency, concurrency)
        ratio = seconds / (60 * SECONDS_PER_ANSWER)
        print(f"concurrency {concurrency}: {seconds:.1f} s, {ratio:.2f} of the limit", flush=True)


def growth(folder: Path, chat: Chat) -> None:
    """The server answers at once."""
    chat.reply = knowing
    for items in (10_000, 100_000):
        seconds, gigabytes = time_label(folder, chat, items, 64)
        print(f"{items:,} items: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as scratch, chat_server() as server:
        for name in sys.argv[1:]:
            {"pace": pace, "growth": growth}[name](Path(scratch), server)

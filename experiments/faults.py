"""Kill parts of a running sweep at random moments, and check that nothing is lost.

    python -m experiments.faults [--kills 20] [--seed 0]

It signals only processes that descend from the runs it starts.
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import budgetsweep as bs
from budgetsweep.config.reading import read_config
from budgetsweep.store.store import Store
from tests import sweeps, tiny

# A fault → the title of the process that gets SIGKILL, or the signal that the driver gets.
FAULTS = {
    "Train worker": "ray::RayTrainWorker",
    "analysis actor": "ray::Analyst",
    "Tune trial": "ray::Point",
    "driver, kill -9": signal.SIGKILL,
    "driver, SIGTERM": signal.SIGTERM,
    "driver, Ctrl-C": signal.SIGINT,
}
WEIGHTS = (5, 5, 1, 1, 0.5, 0.5)


def family(driver: subprocess.Popen, title: str = "") -> list[psutil.Process]:
    found = []
    for process in psutil.Process(driver.pid).children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(title):
                found.append(process)
    return found


def alive(processes: list[psutil.Process]) -> list[psutil.Process]:
    def lives(process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    return list(filter(lives, processes))


def interrupt(driver: subprocess.Popen, sign: signal.Signals, log: Path, orphans: list) -> float:
    """Signal the driver. Returns the seconds until it is gone, with all that it can end."""
    everyone, started = family(driver), time.monotonic()
    # A terminal sends Ctrl-C to the whole process group.
    (os.killpg if sign == signal.SIGINT else os.kill)(driver.pid, sign)
    driver.wait(30)
    if sign == signal.SIGKILL:
        orphans += everyone  # one of Ray's agents takes a minute to notice; resuming does not wait
    else:
        assert driver.returncode == 1
        assert "run the same command again" in log.read_text()[-2000:]
        sweeps.wait_for(lambda: not alive(everyone), 60)
    return time.monotonic() - started


def survive(folder: Path, faults: list[str], seed: int) -> dict[str, list[float]]:
    """Returns, per fault, the seconds until a signalled run was gone or the next fit was stored."""
    rng, log, fits = random.Random(seed), folder / "terminal.log", folder / "out" / "fits"
    model = tiny.save_model(folder / "model", dropout=0.1)
    changes = {
        "sweep": {"k": "1..10", "seeds": 2 + len(faults) // 2},
        "cluster": {"max_workers": 2},
    }
    path = sweeps.config_file(folder, model, **changes)
    written: dict[Path, int] = {}
    seconds: dict[str, list[float]] = {}
    orphans: list[psutil.Process] = []

    def start() -> subprocess.Popen:
        with log.open("a") as output:
            command = [*sweeps.COMMAND, "run", path]
            # A background job inherits an ignored Ctrl-C, which a terminal's command would not.
            return subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def progress() -> None:
        before = len(list(fits.glob("*")))
        sweeps.wait_for(lambda: driver.poll() is not None or len(list(fits.glob("*"))) > before)
        assert driver.poll() is None, f"the run ended before its faults did:\n{log.read_text()}"

    driver = start()
    try:
        progress()
        for fault in faults:
            time.sleep(rng.uniform(0, 0.5))
            written = {file: file.stat().st_mtime_ns for file in fits.iterdir()} | written
            if isinstance(target := FAULTS[fault], str):
                rng.choice(sweeps.wait_for(lambda: family(driver, target))).kill()  # noqa: B023
                started = time.monotonic()
                progress()
                took = time.monotonic() - started
            else:
                took = interrupt(driver, target, log, orphans)
                driver = start()
                progress()
            seconds.setdefault(fault, []).append(round(took, 1))
            print(f"{fault} after {len(written)} fits: {took:.1f} s", flush=True)
        assert driver.wait(900) == 0, log.read_text()
    finally:
        driver.kill()

    sweeps.wait_for(lambda: not alive(orphans), 120)
    assert "Traceback" not in log.read_text()
    assert written == {file: file.stat().st_mtime_ns for file in written}, "a fit was trained twice"
    undisturbed = sweeps.train_here(read_config(path, [f"output={folder / 'undisturbed'}"]))
    sweeps.assert_same_fits(Store(str(fits.parent)), undisturbed)
    runs = sweeps.fit_runs(f"sqlite:///{fits.parent}/mlflow.db")
    tracked = sorted(run.data.tags["budgetsweep.key"] for run in runs)
    assert tracked == sorted(bs.Result(fits.parent).fits.key), "MLflow must have each point once"
    assert {run.info.status for run in runs} == {"FINISHED"}
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    faults = [*FAULTS, *rng.choices(list(FAULTS), WEIGHTS, k=options.kills)][: options.kills]
    rng.shuffle(faults)
    with tempfile.TemporaryDirectory() as folder:
        seconds = survive(Path(folder), faults, options.seed)
    print(f"{len(faults)} kills, nothing lost: {seconds}")


if __name__ == "__main__":
    main()

"""How memory and time grow: `measure_scale.py memory`, or `measure_scale.py rows [NAME ...]`."""

import json
import sys
import tempfile
import time

import numpy as np
import psutil
from harness import data_file

from pettk.api import Incompatible, References, read_table
from pettk.components.registry import registry
from pettk.components.specs import resolve_one
from pettk.protocol.choices import default_model
from pettk.risk.attacking import score_round

SIZES = (2400, 24000)
# Their time is in proportion to the epochs, so fewer give the same ratio.
SHORT = {"epochs": 3}


def memory():
    """The peak over all processes of a run, with shared pages counted once."""
    for data in ("simulated-ratings rows=100000 columns=1000", "simulated-baskets rows=200000 columns=599"):
        command = [sys.executable, "-m", "pettk", "evaluate", "--data", data, "--pet", "input:laplace", "epsilon=1000"]
        command += ["--model", "naive-bayes", "--model", "logistic", "--repeats", "2", "--jobs", "2"]
        start, peak = time.perf_counter(), 0
        with tempfile.TemporaryFile() as out:
            run = psutil.Popen([*command, *sys.argv[2:], "--no-cache", "--format", "json"], stdout=out)
            while run.poll() is None:
                try:
                    peak = max(peak, sum(one.memory_full_info().pss for one in (run, *run.children(recursive=True))))
                except psutil.NoSuchProcess:
                    continue
                time.sleep(0.2)
            out.seek(0)
            cells = [(cell["status"], list(cell["attacks"]), cell["errors"]) for cell in json.load(out)["cells"]]
        print(f"{data}: {peak / 1e9:.1f} GB, {time.perf_counter() - start:.0f} s, {cells}", flush=True)


def rows():
    """CPU seconds for one round on a sample of Adult, and on ten times the rows."""
    adult = read_table(data_file("adult.csv.gz"), target="income")
    order = np.random.default_rng(0).permutation(len(adult))
    for kind, prepare in (("pets", _pet), ("attacks", _attack)):
        for component in registry().components(kind):
            if component.name in (sys.argv[2:] or [component.name]):
                try:
                    jobs = [prepare(component, adult.take(order[:size]).narrowed()) for size in (200, *SIZES)]
                    _, small, large = map(_seconds, jobs)  # The first pays for the imports.
                    print(f"{component.name}: {small:.3g} s, {large:.3g} s, {large / small:.1f} times", flush=True)
                except Incompatible as reason:
                    print(f"{component.name}: {reason}")


def _seconds(job):
    times = []
    while len(times) < 3 and sum(times) < 0.5:
        start = time.process_time()
        job(np.random.default_rng(0))
        times.append(time.process_time() - start)
    return min(times)


def _pet(kind, table):
    pet = kind(**{key: SHORT[key] for key in SHORT.keys() & kind().params.keys()})
    train = table.take(np.arange(len(table)) % 2 == 0).narrowed()
    if pet.changes_data():
        return lambda rng: pet.release(train, rng)
    return lambda rng: pet.adapt(default_model(pet)).fit(train, rng)


def _attack(kind, table):
    attack, model, rng = kind(), resolve_one("models", "forest trees=10"), np.random.default_rng(0)
    members = np.arange(len(table)) % 2 == 0
    train = table.take(members).narrowed()
    if "signals" in attack.needs:
        raise Incompatible("it only joins the other attacks' scores")
    if attack.surface == "table":
        evidence = {"release": resolve_one("pets", "synthetic:cart").release(train, rng).table}
    else:
        predictor = model.fit(train, rng)
        evidence = {"predictions": predictor(table), "queries": predictor, "refits": model.fit}
    if "references" in attack.needs and attack.surface == "model":
        halves = np.array([rng.permutation(members) for _ in range(3)])
        halves = np.vstack([halves, ~halves])
        evidence["references"] = References(np.array([model.fit(table.take(h), rng)(table) for h in halves]), halves)
    return lambda rng: score_round(attack, table, members, rng, **evidence)


if __name__ == "__main__":
    {"memory": memory, "rows": rows}[sys.argv[1]]()

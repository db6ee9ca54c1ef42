import numpy as np
import pandas as pd
import pytest

PROBE = '''
    """Components that log each call, and that fail, hang or die on request."""
    import os, signal, time
    from dataclasses import dataclass
    from pathlib import Path
    import numpy as np
    from pettk.api import *

    def log(line):
        with open(os.environ["PROBE_LOG"], "a") as file:
            print(line, file=file)

    def misbehave(how):
        if how == "raise":
            raise RuntimeError("broke on [[1.5, 2.5]]")
        if how == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if how == "die-answering":
            from multiprocessing.connection import Connection
            send = Connection._send
            Connection._send = lambda self, data: (send(self, data[:2]), misbehave("die"))
        while how == "hang" and not Path(os.environ["PROBE_LOG"] + ".go").exists():
            time.sleep(0.05)

    @dataclass(frozen=True, kw_only=True)
    class Jitter(PET):
        name = "jitter"
        publishes = row_wise = True
        size: float = 1.0
        how: str = "well"

        def release(self, train, rng):
            log(f"release {self.size:g} {self.how} {os.getpid()}")
            print("chatter")
            misbehave(self.how)
            noise = rng.normal(scale=self.size, size=train.values.shape) * train.numeric
            return Release(train.with_rows(train.values + noise, train.labels), np.arange(len(train)))

    @dataclass(frozen=True, kw_only=True)
    class Centroid(Model):
        name = "centroid"
        how: str = "well"
        stacked: bool = False

        def stack_key(self, table):
            return "all" if self.stacked else None

        @classmethod
        def fit_many(cls, jobs):
            log(f"stack {len(jobs)}")
            return super().fit_many(jobs)

        def fit(self, table, rng):
            log("fit")
            misbehave(self.how)
            encoder = Encoder.fit(table)
            encoded = encoder.transform(table) + rng.normal(scale=0.1, size=(len(table), encoder.width))
            centres = np.array([encoded[table.labels == c].mean(axis=0) for c in range(len(table.classes))])

            def predict(rows):
                near = np.exp(-np.linalg.norm(encoder.transform(rows)[:, None] - centres, axis=2))
                return near / near.sum(axis=1, keepdims=True)

            return predict

    @dataclass(frozen=True, kw_only=True)
    class Peek(Attack):
        name = "peek"
        queries: bool = False
        how: str = "well"

        @property
        def needs(self):
            return frozenset({"predictions", "queries"} if self.queries else {"predictions"})

        def score(self, evidence, rng):
            log("attack")
            misbehave(self.how)
            return Scores((evidence.queries(evidence.rows) if self.queries else evidence.predictions).max(axis=1))

    @hookimpl
    def pettk_pets():
        return [Jitter]

    @hookimpl
    def pettk_models():
        return [Centroid]

    @hookimpl
    def pettk_attacks():
        return [Peek]
'''


@pytest.fixture
def probe(install, tmp_path, monkeypatch):
    """Installs the probe plugin. Calling it gives the lines logged since the last call."""
    log = tmp_path / "probe.log"
    log.touch()
    monkeypatch.setenv("PROBE_LOG", str(log))
    install("probe", PROBE)

    def calls():
        lines = log.read_text().splitlines()
        log.write_text("")
        return lines

    calls.log, calls.source = log, PROBE
    return calls


@pytest.fixture
def csv(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=120).round(3), "b": rng.choice(["x", "y", "z"], 120)})
    frame["y"] = np.where(frame["a"] + rng.normal(scale=0.5, size=120) > 0.3, "yes", "no")
    frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture
def figures():
    """Results, or their JSON, less what may differ between equal runs."""

    def figures(results):
        cells = (results if isinstance(results, dict) else results.to_dict())["cells"]
        return [{key: value for key, value in cell.items() if key != "seconds"} for cell in cells]

    return figures

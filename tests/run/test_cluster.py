"""Against a real scheduler and two worker processes on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import pettk
from pettk.testing import example_table

distributed = pytest.importorskip("distributed", reason="the extra pettk[dask] is not installed")


@pytest.fixture
def cluster(probe, tmp_path):
    processes = []

    def start(*words, **environment):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL))

    def add_worker(name, **environment):
        words = ["--nthreads", "1", "--no-nanny", "--name", name, "--local-directory", str(tmp_path)]
        start("worker", "--scheduler-file", str(tmp_path / "scheduler.json"), *words, **environment)

    start("scheduler", "--port", "0", "--scheduler-file", str(tmp_path / "scheduler.json"))
    try:
        add_worker("first")
        add_worker("second")
        with distributed.Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, add_worker
    finally:
        for process in processes:
            process.kill()
            process.wait()


def assert_forgotten(client):
    def held(dask_worker):
        return [*dask_worker.data, *(name for name in dask_worker.plugins if name.startswith("pettk"))]

    for _ in range(600):
        if not any(client.run(held).values()):
            return
        time.sleep(0.1)
    pytest.fail("the table stayed on a worker")


def test_a_cluster_agrees_with_inline_survives_a_death_and_names_a_lacking_worker(cluster, probe, figures, tmp_path):
    client, add_worker = cluster
    address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
    table = example_table(80)
    settings = {
        "pets": ["input:laplace epsilon=20", "jitter how=hang"],
        "models": ["centroid", "forest trees=5"],
        "attacks": ["loss", "exact-match"],
        "repeats": 4,
        "cache": False,
    }
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(pettk.evaluate, table, **settings, scheduler=address)
        try:
            while not (hanging := [line for line in probe() if "hang" in line]) and not running.done():
                time.sleep(0.05)
            os.kill(int(hanging[0].split()[-1]), signal.SIGKILL)
        finally:
            probe.log.with_suffix(".log.go").touch()
        remote = running.result(timeout=300)
    assert len(client.nthreads()) == 1
    assert not remote.failed
    assert figures(remote) == figures(pettk.evaluate(table, **settings, jobs=1))
    assert_forgotten(client)

    waiting = (
        f"import pettk, pettk.testing as t; pettk.evaluate(t.example_table(81), **{settings}, scheduler={address!r})"
    )
    probe.log.with_suffix(".log.go").unlink()
    probe()
    with subprocess.Popen([sys.executable, "-c", waiting]) as driver:
        while not any("hang" in line for line in probe()) and driver.poll() is None:
            time.sleep(0.05)
        driver.terminate()
    probe.log.with_suffix(".log.go").touch()
    assert_forgotten(client)

    add_worker("bare", PYTHONPATH="")
    client.wait_for_workers(2, timeout=120)
    probe()
    with pytest.raises(pettk.InputError, match=r"worker tcp://127.0.0.1:\d+ lacks 'probe'"):
        pettk.evaluate(table, **settings, scheduler=address)
    assert not probe()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("pettk.run.executors.cluster._PATIENCE", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(pettk.InputError, match="cannot reach a Dask scheduler"):
            pettk.evaluate(example_table(), pets=[], scheduler=address, cache=False)


def test_large_inputs_draw_no_advice_from_dask(cluster, recwarn):
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1B"}):
        results = pettk.evaluate(
            example_table(80),
            pets=[],
            models="centroid",
            repeats=2,
            cache=False,
            scheduler=cluster[0].scheduler.address,
        )
    assert not results.failed
    assert not [one for one in recwarn if "large graph" in str(one.message)]

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import pettk
from pettk.testing import example_table

TABLE = example_table(80)
SMALL = {"repeats": 2, "cache": False}


def test_the_same_seed_gives_the_same_results_inline_and_on_processes(figures):
    settings = {
        "pets": ["input:laplace epsilon=20", "synthetic:actgan steps=10"],
        "models": ["forest trees=5", "mlp epochs=3 learning_rate=0.01,0.1"],
        "attacks": ["loss", "nearest-record"],
    }
    inline = pettk.evaluate(TABLE, **settings, **SMALL, jobs=1)
    assert not inline.failed
    assert figures(inline) == figures(pettk.evaluate(TABLE, **settings, **SMALL, jobs=2))


@pytest.mark.parametrize(
    ("how", "jobs", "reason"),
    [("raise", 1, "RuntimeError: broke on [...]"), ("die", 2, "died"), ("die-answering", 2, "died")],
)
def test_a_failure_costs_only_its_own_cell(probe, how, jobs, reason):
    results = pettk.evaluate(
        TABLE,
        pets=[f"jitter how=well,{how}"],
        models=[f"centroid stacked=true how=well,{how}"],
        attacks=["peek"],
        repeats=1,
        jobs=jobs,
    )
    assert [cell.status for cell in results.cells] == ["ok", "failed", "ok", "failed", "failed", "failed"]
    for cell in results.cells:
        assert cell.status == "ok" or (reason in cell.reason and not cell.utility and cell.risk is None)


def test_a_broken_attack_leaves_the_risk_unknown_and_the_status_at_1(probe, cli, csv):
    status, out, _ = cli(
        "evaluate",
        "--data",
        csv,
        "--target",
        "y",
        "--pet",
        "jitter",
        "--model",
        "centroid",
        "--attack",
        "peek",
        "how=raise",
        "--jobs",
        1,
        "--format",
        "json",
    )
    results = json.loads(out)
    assert status == 1
    assert [(cell["risk"], list(cell["errors"])) for cell in results["cells"]] == [(None, ["peek"])] * 2
    assert results["recommendation"]["cell"] is None


def test_a_script_needs_no_main_guard_and_may_define_its_own_pet(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import pettk, pettk.api as api, pettk.testing\n"
        "class Half(api.PET):\n"
        "    name = 'half'\n"
        "    def release(self, train, rng):\n"
        "        return api.Release(train.take(rng.random(len(train)) < 0.5))\n"
        "results = pettk.evaluate(pettk.testing.example_table(), pets=[Half], models='majority', attacks=[], jobs=2)\n"
        "print([cell.status for cell in results.cells])\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "['ok', 'ok']\n"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=["ctrl-c", "term", "killed"])
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_results(probe, csv, cli, figures, stop):
    words = ["evaluate", "--data", csv, "--target", "y", "--pet", "jitter", "how=well,hang", "--model", "centroid"]
    words += ["--attack", "peek", "--repeats", "2"]
    process = subprocess.Popen(
        [sys.executable, "-m", "pettk", *words, "--jobs", "2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    until(lambda: probe.log.read_text().count("hang") == 2)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    out, err = process.communicate(timeout=120)
    workers = [int(line.split()[-1]) for line in probe() if "hang" in line]
    until(lambda: all(map(gone, workers)))
    if stop != signal.SIGKILL:
        assert process.returncode == 130
        assert "Traceback" not in err
        assert "jitter" in out
    probe.log.with_suffix(".log.go").touch()
    resumed = json.loads(cli(*words, "--jobs", 1, "--format", "json")[1])
    assert [line.split()[2] for line in probe() if line.startswith("release")] == ["hang", "hang"]
    assert figures(resumed) == figures(json.loads(cli(*words, "--jobs", 1, "--format", "json", "--no-cache")[1]))

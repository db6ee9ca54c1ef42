import io
import os
import stat
from collections import Counter

import numpy as np
import pytest

import pettk
from pettk.api import Release
from pettk.base.seeds import fingerprint
from pettk.components.attempts import Outcome
from pettk.run.cache import codec, versions
from pettk.run.cache.store import Store, cache_folder, cache_size
from pettk.testing import example_table

TABLE = example_table(80)


def run(table=TABLE, **changes):
    settings = {"pets": ["jitter"], "models": ["centroid"], "attacks": ["peek"], "repeats": 2, "jobs": 1}
    return pettk.evaluate(table, **settings | changes)


def counted(probe):
    return Counter(line.split()[0] for line in probe() if not line.startswith("stack"))


def test_a_repeated_run_computes_nothing(probe, figures):
    first = run()
    assert counted(probe) == {"release": 2, "fit": 4, "attack": 4}
    again = run()
    assert not probe()
    assert figures(again) == figures(first) == figures(run(cache=False))
    assert again.recommendation == first.recommendation


@pytest.mark.parametrize(
    ("changes", "work"),
    [
        ({"pets": ["jitter size=1,2"]}, {"release": 2, "fit": 2, "attack": 2}),
        ({"attacks": ["peek", "loss"]}, {}),
        ({"attacks": ["peek queries=false,true"]}, {"fit": 4, "attack": 4}),
        ({"models": ["centroid", "majority"]}, {"attack": 4}),
        ({"metrics": ["accuracy", "information-loss"]}, {}),
        ({"seed": 1}, {"release": 2, "fit": 4, "attack": 4}),
        ({"table": example_table(80, seed=1)}, {"release": 2, "fit": 4, "attack": 4}),
    ],
)
def test_only_what_is_new_is_computed(probe, figures, changes, work):
    run()
    probe()
    changed = run(**changes)
    assert counted(probe) == work
    assert figures(changed) == figures(run(**changes, cache=False))


def test_a_stack_is_the_same_whatever_is_cached(probe):
    run(models=["centroid stacked=true"], repeats=4, attacks=[])
    stacks = [line for line in probe() if line.startswith("stack")]
    assert stacks == ["stack 4"] * 2
    run(models=["centroid stacked=true"], repeats=4, attacks=["peek queries=true"])
    assert [line for line in probe() if line.startswith("stack")] == stacks


def test_changed_plugin_code_is_run_again(probe, install):
    run()
    probe()
    install("probe", probe.source.replace("scale=0.1", "scale=0.25"))
    assert counted(probe) == {}
    run()
    assert counted(probe)["fit"] == 4


def test_changed_kernels_are_run_again(probe, monkeypatch):
    run()
    probe()
    honest = versions.source_hash
    monkeypatch.setattr(versions, "source_hash", lambda module: honest(module) + "new" * (module == "pettk_kernels"))
    run()
    assert counted(probe)["fit"] == 4


def test_a_class_that_no_plugin_brought_is_never_cached(probe):
    import probe as module

    class Local(module.Jitter):
        pass

    for _ in range(2):
        run(pets=[Local()])
        assert counted(probe)["release"] == 2


def test_failures_are_not_cached(probe):
    for _ in range(2):
        assert run(pets=["jitter how=raise"]).failed
        assert counted(probe)["release"] == 2
    for _ in range(2):
        assert run(attacks=["peek how=raise"]).failed
        assert counted(probe)["attack"] == 4  # Two cells, in two rounds.


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data[:250] + b"\xff" * 8 + data[258:]])
def test_damaged_entries_are_recomputed(probe, figures, damage):
    first = run()
    work = counted(probe)
    for path in cache_folder().iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert figures(run()) == figures(first)
    assert counted(probe) == work


def test_preview_shows_what_is_cached_and_trains_nothing(probe):
    run()
    probe()
    plan = pettk.preview(TABLE, pets=["jitter size=1,2", "dp:forest"], models=["centroid"], attacks=["peek"], repeats=2)
    assert [cell.status for cell in plan.cells] == ["cached", "cached", "to run", "incompatible"]
    assert not probe()


def test_it_is_private_and_clear_removes_nothing_else(probe, cli):
    run()
    assert stat.S_IMODE(cache_folder().stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in cache_folder().iterdir()} == {0o600}
    (neighbour := cache_folder().parent / "thesis.txt").write_text("mine")
    assert cli("cache", "clear")[0] == 0
    assert cache_size() == 0
    assert neighbour.exists()


def test_it_keeps_to_its_limit_and_drops_the_oldest(probe, monkeypatch):
    monkeypatch.setenv("PETTK_CACHE_MB", "1")
    store = Store(enabled=True)
    for number in range(60):
        store.put(f"key{number}", Outcome(np.zeros(5000)))
        os.utime(cache_folder() / f"key{number}.npz", (number, number))
    store.put("huge", Outcome(np.zeros(50_000)))
    store.close()
    assert 0.9e6 < cache_size() <= 1e6
    assert [store.get(key) is not None for key in ("key0", "key59", "huge")] == [False, True, False]


def test_a_cache_that_cannot_be_written_costs_no_result(probe, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PETTK_CACHE", str(tmp_path / "file"))
    with pytest.warns(UserWarning, match="without the cache"):
        assert not run().failed


def test_a_release_comes_back_whole():
    file = io.BytesIO()
    codec.write(Release(TABLE, np.arange(80), {"lost": float("inf")}), file, limit=10**6)
    file.seek(0)
    back = codec.read(file)
    assert fingerprint(back.table) == fingerprint(TABLE)
    assert back.details == {"lost": float("inf")}


@pytest.mark.parametrize(
    "tree", [b'["record", "os", "system", {"command": "true"}]', b'["array", "|O", [1], 0]'], ids=["call", "objects"]
)
def test_an_entry_can_build_only_records_and_numbers(tree):
    file = io.BytesIO()
    np.savez(file, tree=np.frombuffer(tree, np.uint8), data=np.zeros(8, np.uint8))
    file.seek(0)
    with pytest.raises((TypeError, ValueError)):
        codec.read(file)


def test_a_metric_is_measured_once_its_library_is_installed(install, csv):
    source = """
        from pettk.api import *

        class Late(UtilityMetric):
            name = "late"
            requires = ("late_library",)

            def measure(self, predictions):
                import late_library
                return predictions.probabilities[:, 0].mean()

        @hookimpl
        def pettk_metrics():
            return [Late]
    """
    install("late", source)
    settings = {"target": "y", "pets": [], "models": ["majority"], "metrics": ["late"], "attacks": [], "jobs": 1}
    assert "late_library" in pettk.evaluate(csv, **settings).cells[0].skipped["late"]
    install("late_library", "")
    assert "late" in pettk.evaluate(csv, **settings).cells[0].utility


@pytest.mark.parametrize("repeats", [2, 4])
def test_a_cell_has_the_same_figures_beside_another_model_of_its_release(probe, repeats):
    asked = {"attacks": None, "repeats": repeats, "cache": False}
    alone, beside = (run(models=models, **asked).cells[-1] for models in (["logistic"], ["centroid", "logistic"]))
    assert (beside.pet, beside.model) == ("jitter", "logistic")
    assert {"marginals", "combined", "parameters"} <= beside.attacks.keys()
    assert (beside.attacks, beside.risk, beside.roc) == (alone.attacks, alone.risk, alone.roc)
    assert beside.table_exposure == alone.table_exposure

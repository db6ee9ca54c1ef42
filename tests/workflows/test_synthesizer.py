import io
import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import pettk
from pettk.api import PET, Prepared, Step
from pettk.risk.records import Risk
from pettk_plugins.synthesis.cart import CART

pytestmark = pytest.mark.filterwarnings("ignore")

PETS = ["synthetic:cart", "synthetic:actgan steps=40", "synthetic:mst epsilon=8", "synthetic:aim epsilon=8"]


def patients(rows=600):
    rng = np.random.default_rng(0)
    region, age = rng.choice(["north", "south", "west"], rows, p=[0.5, 0.4, 0.1]), rng.integers(20, 80, rows)
    admitted = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    frame = pd.DataFrame(
        {
            "region": region,
            "age": age,
            "income": rng.lognormal(10 + (region == "west"), 0.3).round(4),
            "dose": np.where(rng.random(rows) < 0.2, np.nan, rng.gamma(4, 2, rows).round(5)),
            "admitted": admitted,
            "left": admitted + pd.to_timedelta(rng.integers(1, 9, rows), "D"),
            "ill": np.where(age + rng.normal(0, 8, rows) > 55, "yes", "no"),
        }
    )
    frame.loc[0, ["region", "income"]] = "Atlantis", 9_876_543.2109
    return frame


@pytest.fixture(scope="module")
def real():
    return patients()


@pytest.fixture(scope="module")
def saved(real, tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("synthesizers"), {}
    for at, pet in enumerate(PETS):
        with patch("pettk.workflows.synthesizer.secure_generator", lambda: np.random.default_rng(0)):
            fitted = pettk.synthesizer(real, target="ill", pet=pet, measure=False)
        fitted.save(folder / f"{at}.pettk")
        found[pet] = fitted, folder / f"{at}.pettk"
    return found


def opened(path):
    """The file as anyone can take it apart: its header, its tree and its bytes."""
    magic, header, body = path.read_bytes().split(b"\n", 2)
    with np.load(io.BytesIO(body)) as archive:
        return magic + b"\n" + header + b"\n", archive["tree"].tobytes().decode(), archive["data"]


def rewritten(path, to, change):
    header, tree, data = opened(path)
    np.savez(body := io.BytesIO(), tree=np.frombuffer(change(tree).encode(), np.uint8), data=data)
    to.write_bytes(header + body.getvalue())
    return to


def numbers_in(node, data):
    match node:
        case ["array", str(dtype), list(shape), int(start)]:
            yield from np.frombuffer(data, dtype, int(np.prod(shape)), start).astype(float).tolist()
        case list() | dict():
            for item in node.values() if isinstance(node, dict) else node:
                yield from numbers_in(item, data)
        case int() | float():
            yield float(node)


def test_another_process_gets_the_same_rows_for_a_seed_and_needs_no_torch(saved):
    script = (
        "import pettk, sys\nfor path in sys.argv[1:]:\n print(pettk.load_synthesizer(path).sample(7, seed=3).to_csv())"
    )
    paths = [str(path) for _, path in saved.values()]
    printed = subprocess.check_output(
        [sys.executable, "-c", script + "\nprint('torch' in sys.modules)", *paths], text=True
    )
    assert printed.split() == [*" ".join(one.sample(7, seed=3).to_csv() for one, _ in saved.values()).split(), "False"]


@pytest.mark.parametrize("pet", PETS)
def test_rows_are_like_the_tables_and_new_each_time(saved, real, pet):
    fitted, path = saved[pet]
    rows = pettk.load_synthesizer(path).sample(12_000, seed=0)
    assert rows.equals(fitted.sample(12_000, seed=0))
    assert (list(rows), len(rows)) == (list(real), 12_000)
    assert rows.age[rows.ill == "yes"].mean() - rows.age[rows.ill == "no"].mean() > 15
    assert fitted.guarantee.kind == "dp" or (rows.left >= rows.admitted).all()
    assert not fitted.sample(5).equals(fitted.sample(5))
    assert pettk.load_synthesizer(path).guarantee == fitted.guarantee


@pytest.mark.parametrize("pet", PETS[:3])
def test_a_condition_gives_what_filtering_a_large_sample_does(saved, pet):
    fitted = saved[pet][0]
    many = fitted.sample(30_000, seed=1)
    filtered = many[many.region.isin(["south", "west"]) & (many.age >= 50) & many.dose.isna()]
    drawn = fitted.sample(1500, where={"region": ["south", "west"], "age": (50, None), "dose": None}, seed=2)
    assert len(drawn) == 1500
    assert (drawn.region.isin(["south", "west"]) & (drawn.age >= 50) & drawn.dose.isna()).all()
    assert abs((drawn.ill == "yes").mean() - (filtered.ill == "yes").mean()) < 0.08
    assert all(ks_2samp(drawn[name], filtered[name]).pvalue > 1e-6 for name in ("income", "age"))
    assert (drawn.ill == "yes").mean() - (many.ill == "yes").mean() > 0.15


def test_conditions_on_the_target_a_number_and_a_date(saved):
    where = {"ill": "yes", "age": 70, "admitted": ("2021-03-01", pd.Timestamp("2021-12-31"))}
    rows = saved[PETS[0]][0].sample(20, where=where)
    assert ((rows.ill == "yes") & (rows.age == 70) & rows.admitted.between("2021-03-01", "2021-12-31")).all()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"region": "Atlantis"}, "condition on 'region' names a value that the synthesizer never gives"),
        ({"region": "north", "age": 300}, "condition on 'age' is impossible"),
        ({"admitted": ("2022-01-01", None), "left": (None, "2021-06-01")}, "on 'admitted' and 'left' is impossible"),
        ({"age": "old"}, "condition on 'age' has a value that is not of its kind"),
        ({"regoin": "north"}, "did you mean 'region'"),
        ("age > 3", "where is a dict"),
    ],
)
def test_an_impossible_condition_is_refused_by_name(saved, where, message, monkeypatch):
    monkeypatch.setattr("pettk_plugins.kinds.conditions._RAREST", 20_000)
    with pytest.raises(pettk.InputError, match=message):
        saved[PETS[0]][0].sample(10, where=where)


@pytest.mark.parametrize("pet", PETS)
def test_no_members_value_can_be_read_from_the_file(saved, real, pet):
    header, tree, data = opened(saved[pet][1])
    assert "Atlantis" not in header.decode() + tree
    stored = np.array([*numbers_in(json.loads(tree), data)])
    stored = np.unique(np.concatenate([stored, np.exp(stored[np.abs(stored) < 30])]).round(4))
    # By chance, a stored number is as likely to be a member's income as to be one a little beside it.
    assert np.isin(real.income, stored).sum() <= np.isin((real.income + 0.0007).round(4), stored).sum() + 4
    assert not np.isin(np.sort(real.income)[[0, 1, 2, 3, -4, -3, -2, -1]], stored).any()
    assert not ((stored > 5e6) & (stored < 2e7) & (np.abs(stored / real.income.max() - 1) < 1e-4)).any()


def test_the_stated_risk_is_that_of_many_times_the_table_and_can_refuse(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(100, 4)).round(3)).add_prefix("x")
    fitted = pettk.synthesizer(frame, pet="synthetic:cart", max_risk=1)
    small = pettk.evaluate(frame, pets=["synthetic:cart"], metrics=[], jobs=1)
    assert fitted.risk.value > small.cells[-1].risk.value
    assert "release-likelihood" not in small.cells[-1].attacks
    fitted.save(tmp_path / "s")
    assert pettk.load_synthesizer(tmp_path / "s").risk == fitted.risk
    assert json.loads((tmp_path / "s.json").read_text())["risk"]["value"] == fitted.risk.value
    with pytest.raises(pettk.InputError, match=r"smoothing=1 has a risk.*over max_risk"):
        pettk.synthesizer(frame.head(40), pet="synthetic:cart", max_risk=0.01, measure=False)
    small.save(tmp_path / "results")
    with pytest.raises(pettk.InputError, match="rows=5000 both there and here"):
        pettk.synthesizer(frame, pet="synthetic:cart", evidence=tmp_path / "results/results.json", max_risk=1)


@pytest.fixture
def harmless_rows(monkeypatch):
    """Leaves the attack on the file by itself."""
    monkeypatch.setattr("pettk.workflows.synthesizer._of_rows", lambda *_: Risk(0.0, 0.0, 0.0, "rows"))


def related(rows=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame((rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 8))).round(2)).add_prefix("x")


@pytest.mark.usefixtures("harmless_rows")
def test_a_file_over_the_limit_is_made_only_for_one_who_names_a_limit():
    with pytest.warns(UserWarning, match=r"smoothing=1 has a risk of .* was fitted in its place") as caught:
        plain = pettk.synthesizer(related(), pet="synthetic:cart")
    smoothing = plain.statement["pet_params"]["smoothing"]
    assert (smoothing > 1, plain.risk.attack) == (True, "file")
    assert plain.risk.value <= 0.15
    assert any(f"smoothing={smoothing:g} was fitted" in str(one.message) for one in caught)
    asked, again = (pettk.synthesizer(related(), pet="synthetic:cart", max_risk=1) for _ in range(2))
    assert asked.statement["pet_params"]["smoothing"] == 1
    assert asked.risk.low > 0.25
    assert asked.risk != again.risk, "a figure that can be computed again would confirm a guess at the table"


@dataclass(frozen=True, kw_only=True)
class Unread(CART):
    name = "unread"
    signals = PET.signals


@dataclass(frozen=True, kw_only=True)
class Telling(CART):
    """Whatever its smoothing, it keeps a number of each member."""

    name = "telling"

    def sampler(self, train, rng):
        return train.values.sum(axis=1)

    def signals(self, sampler, rows, rng):
        return np.isin(rows.values.sum(axis=1), sampler)[:, None] * 1.0


@pytest.mark.usefixtures("harmless_rows")
def test_a_file_that_names_its_members_is_refused_and_an_unread_one_has_no_upper_end():
    frame = related(100)[["x0", "x1"]]
    with pytest.raises(pettk.InputError, match=r"smoothing=15 .*has a risk of 0\.[789]"):
        pettk.synthesizer(frame, pet=Telling(smoothing=5))
    assert pettk.synthesizer(frame, pet=Unread()).risk.high == 1
    with pytest.raises(pettk.InputError, match=r"up to 1\.00"):
        pettk.synthesizer(frame, pet=Unread(), max_risk=0.9)


def test_a_large_release_is_attacked_by_learning_the_synthesizer_again():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame((rng.normal(size=(300, 1)) + rng.normal(size=(300, 6))).round(2)).add_prefix("x")
    cell = pettk.evaluate(frame, pets=["synthetic:cart rows=6000"], metrics=[], repeats=4, jobs=1).cells[-1]
    assert cell.attacks["release-likelihood"]["advantage"].low > 0.05


def test_the_file_of_a_generator_is_read_too(real):
    from pettk.data.options import TableOptions
    from pettk.data.sources import load_data
    from pettk_plugins.synthesis.actgan import ACTGAN

    table, rng = load_data(real, TableOptions(target="ill"))[0].table, np.random.default_rng(0)
    fitted = (pet := ACTGAN(steps=5)).sampler(table, rng)
    own, swapped = (
        pet.signals(fitted, replace(table, labels=labels), rng) for labels in (table.labels, 1 - table.labels)
    )
    assert np.isfinite(own).all()
    assert own[:, -1].mean() > swapped[:, -1].mean() + 1


def test_cells_with_several_answers_stay_right_across_batches_and_rare_ones_stay_out(tmp_path):
    rng, aids = np.random.default_rng(0), np.array([f"aid{letter}" for letter in "abcdefghijkl"])
    held = rng.random((500, 12)) < 0.25
    held[:, 0] |= held[:, 1] | ~held.any(axis=1)
    frame = pd.DataFrame({"first": np.where(held[:, 0], "yes", "no"), "aids": [";".join(aids[row]) for row in held]})
    frame.loc[0, "aids"] += ";jetpack"
    pettk.synthesizer(frame, pet="synthetic:cart", measure=False).save(tmp_path / "s")
    assert b"jetpack" not in (tmp_path / "s").read_bytes()
    rows = pettk.load_synthesizer(tmp_path / "s").sample(20_000).tail(10_000)
    assert (rows.aids.str.contains("aida") == (rows["first"] == "yes")).mean() > 0.95


def test_dp_is_spent_and_recorded_once(real, tmp_path):
    fitted = pettk.synthesizer(real, pet="synthetic:mst epsilon=2", record=tmp_path / "record.json")
    fitted.sample(10)
    fitted.save(tmp_path / "s")
    (entry,) = json.loads((tmp_path / "record.json").read_text())["entries"]
    assert entry["guarantee"]["epsilon"] == fitted.guarantee.epsilon == pytest.approx(2)
    assert (fitted.total["releases"], fitted.risk) == (1, None)
    assert pettk.load_synthesizer(tmp_path / "s").total is None


@pytest.mark.parametrize(
    ("pet", "message"),
    [("none", "protects nothing"), ("anonymize:mondrian", "no synthesizer"), ("synthetic:dgan", "no synthesizer")],
)
def test_only_a_synthesizer_can_be_kept(real, pet, message):
    with pytest.raises(pettk.InputError, match=message):
        pettk.synthesizer(real, pet=pet)


def test_histories_are_refused(real):
    with pytest.raises(pettk.InputError, match="makes single rows"):
        pettk.synthesizer(real.assign(who=real.index // 3), pet="synthetic:cart", group="who")


@pytest.mark.parametrize("name", ["cart", "actgan", "mst"])
def test_files_of_format_1_open(name):
    stored = pettk.load_synthesizer(Path(__file__).parents[1] / "fixtures/synthesizers-format-1" / f"{name}.pettk")
    rows = stored.sample(500, where={"region": "north"}, seed=0)
    assert list(rows) == ["region", "age", "admitted", "left", "ill"]
    assert set(rows.region) == {"north"}
    assert rows.age[rows.ill == "yes"].mean() - rows.age[rows.ill == "no"].mean() > 15
    assert (stored.guarantee.epsilon == 8) if name == "mst" else (rows.left >= rows.admitted).all()


def test_a_step_that_keeps_real_rows_cannot_be_saved(real, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Hoarding(Step):
        name = "hoarding"

        def prepare(self, train, pet, guarantee, budget, rng):
            return Prepared(train, state=train)

    fitted = pettk.synthesizer(real, pet="synthetic:cart", steps=[Hoarding()], measure=False)
    with pytest.raises(pettk.InputError, match="keeps rows of the table"):
        fitted.save(tmp_path / "s")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("module", ["this", "pettk_plugins.synthesis_this", "pettk.__main__"])
def test_loading_imports_nothing_that_the_file_names_outside_its_components(saved, module, tmp_path, capsys):
    path = rewritten(saved[PETS[0]][1], tmp_path / "s", lambda _: json.dumps(["record", module, "s", {}]))
    with pytest.raises(pettk.InputError, match=r"is damaged \(TypeError\)"):
        pettk.load_synthesizer(path)
    assert module not in sys.modules


def test_other_files_are_refused(saved, tmp_path):
    content = saved[PETS[0]][1].read_bytes()
    for other, message in [
        (b"\x80\x04K\x01.", "is not a synthesizer"),
        (content[: len(content) // 2], "is damaged"),
        (content.replace(b'{"format": 1', b'{"format": 99', 1), "upgrade pettk"),
    ]:
        (tmp_path / "s").write_bytes(other)
        with pytest.raises(pettk.InputError, match=message):
            pettk.load_synthesizer(tmp_path / "s")

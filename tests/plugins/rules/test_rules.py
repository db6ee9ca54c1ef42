from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import pettk
from pettk.api import PET, Release, read_table
from pettk.data.rules import rules_of, with_rules

ROWS = 500


def clinic(seed=0):
    """A made-up table with a rule of every kind."""
    rng = np.random.default_rng(seed)
    age, town = rng.integers(0, 90, ROWS), rng.integers(0, 12, ROWS)
    admitted = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 1000, ROWS), "D")
    seen = pd.to_datetime(rng.choice(pd.bdate_range("2022-01-01", periods=300), ROWS))
    frame = pd.DataFrame(
        {
            "age": age,
            "married": np.where((age >= 20) & (rng.random(ROWS) < 0.6), "yes", "no"),
            "admitted": admitted,
            "discharged": admitted + pd.to_timedelta(rng.integers(1, 15, ROWS), "D"),
            "total": 0,
            "rent": rng.integers(300, 1500, ROWS),
            "food": rng.integers(100, 600, ROWS),
            "region": [f"region {i // 4}" for i in town],
            "town": [f"town {i}" for i in town],
            "smokes": rng.choice(["no", "yes"], ROWS),
            "seen": (seen + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, ROWS), "min")).strftime("%Y-%m-%d %H:%M"),
            "y": np.where(rng.random(ROWS) < age / 100, "ill", "well"),
        }
    )
    return frame.assign(
        total=frame.rent + frame.food, packs=np.where(frame.smokes == "yes", rng.integers(1, 40, ROWS), np.nan)
    )


def broken(frame):
    """By pandas alone."""
    seen = pd.to_datetime(frame.seen)
    return {
        "order": frame.discharged < frame.admitted,
        "sum": frame.total != frame.rent + frame.food,
        "map": frame.town.notna() & (frame.region.str[7:].astype(float) != frame.town.str[5:].astype(float) // 4),
        "missing": frame.packs.isna() != (frame.smokes == "no"),
        "range": (frame.married == "yes") & (frame.age < 15),
        "hours": ~(seen.dt.hour + seen.dt.minute / 60).between(9, 17),
        "weekdays": seen.dt.weekday > 4,
    }


def test_each_kind_of_rule_is_found_and_can_be_written_back():
    table = read_table(clinic(), target="y")
    rules = rules_of(table)
    assert {
        "discharged > admitted",
        "total == rent + food",
        "town fixes region",
        "hour of seen from 9 to 17",
        'weekday of seen in ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]',
    } <= {rule.text for rule in rules}
    assert {frozenset(rule.names) for rule in rules if rule.text.startswith("if")} == {
        frozenset(("smokes", "packs")),
        frozenset(("married", "age")),
    }
    texts = [rule.text for rule in rules if rule.writable]
    assert [rule.text for rule in with_rules(table, texts, []).rules] == texts
    assert len(texts) == len(rules) - 1


def test_a_typing_error_does_not_hide_a_rule_and_inspect_counts_it(cli, tmp_path):
    frame = clinic()
    frame.loc[3, "total"] = 99_999
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert "total is rent + food; broken by 1 of the rows" in cli("inspect", tmp_path / "t.csv")[1]


def test_independent_columns_give_no_rule():
    def any_rule(seed):
        rng = np.random.default_rng(seed)
        rows = int(rng.choice([100, 400, 2000]))
        columns = {f"c{k}": rng.choice(k, rows, p=rng.dirichlet(np.ones(k))) for k in (2, 3, 8, 25)}
        frame = (
            pd.DataFrame(columns)
            .astype("category")
            .assign(
                age=rng.integers(18, 90, rows),
                height=rng.normal(170, 9, rows).round(),
                claims=np.where(rng.random(rows) < 0.7, 0, rng.lognormal(5, 1, rows)).round(2),
                gaps=np.where(rng.random(rows) < 0.3, np.nan, rng.normal(60, 20, rows)),
                day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**6, rows), "min"),
            )
        )
        return bool(rules_of(read_table(frame)))

    assert sum(map(any_rule, range(100))) <= 5


@pytest.mark.parametrize("pet", ["synthetic:cart", "synthetic:actgan", None], ids=["cart", "actgan", "shuffled"])
def test_found_rules_are_kept_without_skewing_the_columns(pet, shuffled):
    real = clinic()
    made = pettk.protect(real, target="y", pet=pet or shuffled).to_frame()
    assert (list(made.columns), len(made)) == (list(real.columns), ROWS)
    assert {kind: share for kind, rows in broken(made).items() if (share := rows.mean()) >= 0.01} == {}
    for name in ("age", "rent", "total", "packs"):
        assert ks_2samp(made[name].dropna(), real[name].dropna()).statistic < 0.2
    assert abs(made.packs.isna().mean() - real.packs.isna().mean()) < 0.13
    assert 5 < (made.discharged - made.admitted).dt.days.mean() < 10


def test_broken_rules_counts_what_pandas_counts():
    @dataclass(frozen=True, kw_only=True)
    class Shifted(PET):
        name = "shifted"
        publishes = True

        def release(self, train, rng):
            values = train.values.copy()
            values[::5, train.index("rent")] += 1
            return Release(train.with_rows(values, train.labels), np.arange(len(train)))

    options = {"target": "y", "models": "majority", "attacks": [], "metrics": ["accuracy", "broken-rules"], "jobs": 1}
    real, shifted = pettk.evaluate(clinic(), pets=[Shifted()], repeats=2, **options).cells
    assert (real.utility["broken-rules"].value, shifted.utility["broken-rules"].value) == pytest.approx(
        (0, 0.2), abs=0.01
    )
    assert "`total == rent + food`" in shifted.remarks["broken-rules"][0]
    assert "100 impossible rows" in " ".join(pettk.protect(clinic(), target="y", pet=Shifted()).warnings)


SCHEMA = """
rules = [
    "discharged >= admitted", "total == rent + food", 'if married == "yes" then age >= 18',
    'if smokes == "no" then packs is missing', 'if smokes == "yes" then packs is not missing',
    "hour of seen from 9 to 17", 'weekday of seen in ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]',
]
[columns.town.hierarchy]
""" + "".join(f'"town {i}" = ["region {i // 4}"]\n' for i in range(12))


@pytest.mark.parametrize("pet", ["synthetic:mst", "synthetic:aim"])
def test_a_dp_synthesizer_keeps_the_declared_rules_and_learns_no_other(pet, tmp_path, monkeypatch):
    (tmp_path / "s.toml").write_text(SCHEMA)
    made = pettk.protect(clinic(), target="y", pet=pet, schema=tmp_path / "s.toml").to_frame()
    assert {kind: int(rows.sum()) for kind, rows in broken(made).items() if rows.any()} == {}
    assert broken(pettk.protect(clinic(), target="y", pet=pet).to_frame())["sum"].mean() > 0.5


def test_a_rule_can_be_switched_off_and_a_broken_one_is_counted(tmp_path):
    (tmp_path / "s.toml").write_text('rules = ["off: admitted < discharged", "off: seen", "food >= rent"]')
    real = clinic()
    found = pettk.inspect(real, schema=tmp_path / "s.toml")
    texts = [rule["text"] for rule in found.rules]
    assert "total == rent + food" in texts
    assert not [text for text in texts if "seen" in text or "admitted" in text]
    assert f"broken by {(real.food < real.rent).sum()} real rows" in " ".join(found.data.warnings)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("total == rent + fod", "did you mean 'food'"),
        ("__import__('os').system('true')", "there is no column"),
        ("total == rent 2", "expected its end"),
        ("town >= region", "no number or date"),
        ('if town == "town 99" then age > 3', "no category of 'town'"),
        ("town fixes region", "hierarchy"),
        ("hour of age from 1 to 2", "no date"),
        ("if", "there is no column"),
        ("age >=", "there is no column"),
    ],
)
def test_a_bad_rule_is_explained(rule, message, tmp_path):
    (tmp_path / "s.toml").write_text(f"rules = ['''{rule} ''']")
    with pytest.raises(pettk.InputError, match=message):
        pettk.inspect(clinic(), schema=tmp_path / "s.toml")

"""Formulas, grids and ranges, each checked on the released frame by pandas alone."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import pettk
from pettk.api import Budget, Guarantee, Samples, read_table
from pettk.data.rules import rules_of, with_rules
from pettk_plugins.rules.metric import ImplausibleRows
from pettk_plugins.rules.step import Rules

ROWS = 600


def day(days):
    return pd.Series(pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D"))


def off(value, formula, slack=1e-6):
    return (value - formula).abs() > slack


def shop(rng):
    t = pd.DataFrame({"gross": 0, "boxes": rng.integers(0, 40, ROWS), "loose": rng.integers(0, 24, ROWS)})
    t = t.assign(pieces=24 * t.boxes + t.loose + 5, rate=rng.uniform(9, 60, ROWS).round(2))
    t = t.assign(hours=rng.integers(1, 60, ROWS), cut=rng.choice([0, 5, 10, 20], ROWS))
    return t.assign(gross=(t.rate * t.hours * (1 - t.cut / 100)).round(2)), lambda m: {
        "pieces": off(m.pieces, 24 * m.boxes + m.loose + 5),
        "gross": off(m.gross, m.rate * m.hours * (1 - m.cut / 100), 0.0051),
    }


def body(rng):
    t = pd.DataFrame({"cm": rng.normal(170, 9, ROWS).round(), "celsius": rng.normal(37, 1, ROWS).round(1)})
    t = t.assign(kg=(t.cm - 95 + rng.normal(0, 11, ROWS)).round(), tries=rng.integers(20, 400, ROWS))
    t = t.assign(bmi=(t.kg / (t.cm / 100) ** 2).round(1), hits=rng.binomial(t.tries, rng.beta(4, 2, ROWS)))
    return t.assign(score=(t.hits / t.tries).round(3), fahrenheit=(1.8 * t.celsius + 32).round(1)), lambda m: {
        "bmi": off(m.bmi, m.kg / (m.cm / 100) ** 2, 0.051),
        "score": off(m.score, m.hits / m.tries, 0.00051) | (m.score > 1),
        "fahrenheit": off(m.fahrenheit, 1.8 * m.celsius + 32, 0.1),
    }


def flags(rng):
    t = pd.get_dummies(pd.Series(rng.choice(list("abcde"), ROWS, p=[0.5, 0.25, 0.15, 0.07, 0.03]))).astype(int)
    t = t.assign(cough=rng.random(ROWS) < 0.3, fever=rng.random(ROWS) < 0.4)
    t = t.assign(ill=np.where(t.cough | t.fever, "yes", "no"), both=t.cough & t.fever)
    t = t.assign(**{name: rng.normal(50, 10, ROWS).round(1) for name in "uvw"})
    return t.assign(best=t[list("uvw")].max(axis=1), capped=t.u.clip(upper=55)), lambda m: {
        "one-hot": m[list("abcde")].astype(int).isin([0, 1]).all(axis=1) != (m[list("abcde")].sum(axis=1) == 1),
        "or": (m.ill == "yes") != (m.cough | m.fever),
        "and": m.both != (m.cough & m.fever),
        "max": off(m.best, m[list("uvw")].max(axis=1)),
        "cap": off(m.capped, m.u.clip(upper=55)),
    }


def budget(rng):
    names = ["rent", "food", "fun"]
    t = pd.DataFrame((100 * rng.dirichlet([5, 2, 0.5], ROWS)).round(1), columns=names)
    t = t.assign(amount=250 * rng.lognormal(4, 0.7, ROWS).round(), months=rng.integers(0, 72, ROWS))
    t = t.assign(fee=rng.uniform(20, 110, ROWS).round(2), tip=0.05 * rng.integers(0, 400, ROWS))
    return t.assign(bill=(t.months * t.fee * rng.uniform(0.93, 1.07, ROWS)).round(2)).round(2), lambda m: {
        "shares": off(m[names].sum(axis=1, skipna=False), 100, 0.11) | (m[names] < 0).any(axis=1),
        "steps": (m.amount % 250 > 0) | off(m.tip * 20, (m.tip * 20).round()),
        "near": off(m.bill, m.months * m.fee, 0.071 * m.months * m.fee),
    }


def trial(rng):
    days = np.cumsum([rng.integers(0, 2000, ROWS), rng.integers(1, 8, ROWS), rng.integers(0, 20, ROWS)], axis=0)
    t = pd.DataFrame({"asked": day(days[0]), "seen": day(days[1]), "told": day(days[2])})
    t = t.assign(born=day(days[1] - rng.integers(6600, 30000, ROWS)))

    def age(m):
        before = m.seen.dt.month * 100 + m.seen.dt.day < m.born.dt.month * 100 + m.born.dt.day
        return m.seen.dt.year - m.born.dt.year - before

    return t.assign(age=age(t)), lambda m: {
        "age": off(m.age, age(m)) | (m.age < 17),
        "wait": off((m.told - m.asked).dt.days, 13.5, 12.5) | off((m.seen - m.asked).dt.days, 4, 3),
    }


def laboratory(rng):
    middles = pd.Series({"ph": 7, "salt": 140, "iron": 20, "cells": 9000})
    t = pd.DataFrame({"test": rng.choice(middles.index, ROWS), "dose": rng.choice([10, 200], ROWS)})
    t = t.assign(value=(t.test.map(middles) * rng.uniform(0.9, 1.1, ROWS)).round(2))
    return t.assign(dose=(t.dose + rng.uniform(0, 30, ROWS)).round(1)), lambda m: {
        "range": off(m.value / m.test.map(middles).astype(float), 1, 0.101),
        "gap": m.dose.between(40.1, 199.9),
    }


def survey(rng):
    trait = rng.normal(size=(ROWS, 7)).repeat(20, axis=1)
    t = pd.DataFrame((3 + 0.7 * trait + rng.normal(size=trait.shape)).round().clip(1, 5)).add_prefix("q")
    t = t.mask(rng.random(t.shape) < 0.02)
    first, second, third = (list(t.columns[start : start + 10]) for start in (125, 70, 3))
    t = t.assign(total=t[first].sum(axis=1, skipna=False), given=t[second].sum(axis=1))
    return t.assign(usual=t[third].mean(axis=1).round(2)), lambda m: {
        "total": off(m.total.fillna(-1), m[first].sum(axis=1, skipna=False).fillna(-1)),
        "given": off(m.given, m[second].sum(axis=1)),
        "mean": off(m.usual, m[third].mean(axis=1), 0.0051),
    }


def payroll(rng):
    t = pd.DataFrame({"gross": rng.lognormal(10, 0.5, ROWS).round(2), "count": rng.integers(1, 4, ROWS)})
    t = t.assign(tax=(t.gross * rng.uniform(0.1, 0.4, ROWS)).round(2), price=rng.choice([4.99, 19.99, 49.5, 120], ROWS))
    t = t.assign(
        net=(t.gross - t.tax).round(2), rate=(100 * t.tax / t.gross).round(1), cost=(t["count"] * t.price).round(2)
    )
    paid = day(rng.integers(0, 3000, ROWS)) + pd.offsets.MonthEnd(0)
    return t.assign(vat=(0.19 * t.cost).round(2), paid=paid), lambda m: {
        "net": off(m.net, m.gross - m.tax),
        "rate": off(m.rate, 100 * m.tax / m.gross, 0.051) | off(m.rate, 25, 15.01),
        "vat": off(m.cost, m["count"] * m.price) | off(m.vat, 0.19 * m.cost, 0.0051),
        "month": ~m.paid.dt.is_month_end,
    }


def scale(rng):
    """Its total comes first, and two of its items count backwards."""
    items = pd.DataFrame((3 + rng.normal(size=(ROWS, 1)) + rng.normal(size=(ROWS, 6))).round().clip(1, 5)).add_prefix(
        "q"
    )

    def total(m):
        return m.q0 + m.q1 + m.q2 + m.q3 + 12 - m.q4 - m.q5

    items[["q4", "q5"]] = 6 - items[["q4", "q5"]]
    return pd.DataFrame({"total": total(items)}).join(items), lambda m: {
        "total": off(m.total, total(m)),
        "items": ~m[items.columns].isin(range(1, 6)).all(axis=1),
    }


TABLES = [shop, body, flags, budget, trial, laboratory, payroll, scale, survey]


def made_up(maker, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    frame, wrong = maker(rng)
    if missing:
        frame = frame.mask(rng.random(frame.shape) < missing)
    return frame, wrong


def faults(wrong, frame):
    return {name: round(share, 3) for name, rows in wrong(frame).items() if (share := rows.mean()) > 0.01}


@pytest.mark.parametrize(
    ("maker", "missing"), [*((one, 0) for one in TABLES), *((one, 0.12) for one in (shop, body, budget, trial))]
)
def test_structure_is_kept_with_nothing_declared_and_no_column_is_skewed(maker, missing, shuffled):
    real, wrong = made_up(maker, missing)
    assert faults(wrong, real) == {}
    made = pettk.protect(real, pet=shuffled).to_frame()
    assert faults(wrong, made) == {}
    assert (made.isna().mean() - real.isna().mean()).abs().max() < 0.05
    # Where each source is shuffled by itself, a ratio of two related ones cannot keep its distribution.
    for name in real.select_dtypes("number").columns.difference(["score", "rate", "bmi"]):
        assert ks_2samp(made[name].dropna().astype(float), real[name].dropna(), method="asymp").statistic < 0.2, name


def test_a_scale_keeps_its_reliability(shuffled):
    def alpha(t):
        return 6 / 5 * (1 - t.filter(like="q").var().sum() / t.total.var())

    real = made_up(scale)[0]
    assert alpha(pettk.protect(real, pet=shuffled).to_frame()) == pytest.approx(alpha(real), abs=0.05)


@pytest.mark.parametrize("maker", TABLES)
def test_what_is_found_can_be_declared(maker):
    table = read_table(made_up(maker)[0])
    found = [rule for rule in rules_of(table) if rule.writable]
    declared = with_rules(table, [rule.text for rule in found], []).rules
    assert found
    assert [dataclasses.replace(rule, written=False) for rule in declared] == found


def judged(maker, change, missing=0.0):
    """`implausible-rows` of a fresh real sample, after this change."""
    table = read_table(pd.concat([made_up(maker, missing, seed)[0] for seed in range(3)], ignore_index=True))
    train, holdout, fresh = (table.take(np.arange(ROWS) + ROWS * k) for k in range(3))
    values = fresh.values.copy()
    if change:
        rows, j = np.arange(0, ROWS, 2), table.index(change)
        values[rows, j] = values[np.roll(rows, 1), j]
    release = fresh.with_rows(values)
    samples = Samples(train=train, release=release, holdout=holdout, weights=np.ones((1, ROWS)), seed=0)
    return ImplausibleRows().judge(samples, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("maker", "column", "missing", "least"),
    [(shop, "pieces", 0, 0.45), (trial, "told", 0.15, 0.35), (laboratory, "value", 0, 0.3), (flags, "both", 0, 0.08)],
)
def test_implausible_rows_sees_cells_from_other_rows_and_passes_real_ones(maker, column, missing, least):
    assert abs(judged(maker, None, missing).values[0]) < 0.02
    found = judged(maker, column, missing)
    assert least < found.values[0] < 0.51
    assert f"{column!r} does not fit the rest of its row" in found.remarks


def test_protect_gives_implausible_rows_where_no_rule_is_kept(cli, tmp_path, shuffled):
    made_up(shop)[0].to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.toml").write_text('rules = ["off: all"]')
    bare = pettk.protect(tmp_path / "t.csv", pet=shuffled, schema=tmp_path / "s.toml")
    assert (bare.checks.impossible_rows, bare.checks.figures["implausible-rows"] > 0.9) == (0, True)
    assert "'pieces' does not fit" in " ".join(bare.warnings)
    shown = cli("protect", "--data", tmp_path / "t.csv", "--pet", "synthetic:cart", "--out", tmp_path / "out.csv")[1]
    assert abs(float(shown.split("implausible-rows is ")[1][:5])) < 0.05


def test_a_dp_table_that_breaks_rules_is_not_recommended_until_they_are_declared(tmp_path):
    real = made_up(shop)[0][["boxes", "loose", "pieces"]]
    options = {"pets": "synthetic:mst epsilon=5", "attacks": [], "metrics": "broken-rules", "repeats": 2, "jobs": 1}
    answer = pettk.evaluate(real, **options).recommendation
    assert "`pieces == 24 * boxes + loose + 5`" in " ".join(answer.ruled_out[-1])
    assert "--write-schema" in " ".join(answer.next_steps)
    (tmp_path / "s.toml").write_text('rules = ["pieces == 24 * boxes + loose + 5"]')
    declared = pettk.evaluate(real, schema=tmp_path / "s.toml", **options)
    assert declared.cells[-1].utility["broken-rules"].value == 0
    assert "broken-rules" not in " ".join(declared.recommendation.ruled_out[-1])


DECLARED = {
    shop: ["gross == rate * hours * (1 - cut / 100)", "24 * boxes + loose + 5 == pieces"],
    budget: [
        "rent + food + fun == 100",
        "amount in steps of 250",
        "tip in steps of 0.05",
        "bill ~ months * fee within 7%",
    ],
    flags: [
        "a + b + c + d + e == 1",
        "ill == cough or fever",
        "both == cough and fever",
        "best == max(u, v, w)",
        "capped == min(u, 55)",
    ],
    trial: ["age == years(born, seen)", "seen > asked", "told >= seen", "seen - asked <= 7", "told - seen <= 19"],
}


@pytest.mark.parametrize("maker", DECLARED)
def test_a_dp_synthesizer_keeps_declared_formulas(maker):
    real, wrong = made_up(maker)
    schema = {"rules": [*DECLARED[maker], *["age >= 18"] * (maker is trial)]}
    made = pettk.protect(real, pet="synthetic:mst epsilon=8", schema=schema).to_frame()
    assert faults(wrong, made) == {}
    assert made.duplicated().mean() < 0.2


def test_repair_moves_no_share(shuffled):
    rng = np.random.default_rng(0)
    age = rng.integers(0, 60, 2000)
    real = pd.DataFrame(
        {"age": age, "drives": (age >= 20) & (rng.random(2000) < 0.7), "sex": rng.choice(["f", "m"], 2000)}
    )
    real["pregnant"] = (real.sex == "f") & (rng.random(2000) < 0.3)
    made = pettk.protect(real, pet=shuffled).to_frame()
    assert not (made.drives & (made.age < 20)).any()
    assert not (made.pregnant & (made.sex == "m")).any()
    for name in ("drives", "sex", "pregnant"):
        assert (made[name].value_counts() - real[name].value_counts()).abs().max() <= 2


def test_a_rule_that_follows_from_others_or_from_two_ranges_is_not_listed():
    rng = np.random.default_rng(0)
    days = np.cumsum([rng.integers(0, 900, 3000), *rng.integers(1, 9, (2, 3000))], axis=0)
    frame = pd.DataFrame({name: day(row) for name, row in zip("abc", days, strict=True)})
    level = rng.normal(240, 40, 3000).round()
    frame = frame.assign(level=level, time=np.maximum(rng.integers(0, 8766, 3000), level + 1))
    assert {rule.text for rule in rules_of(read_table(frame))} == {"b > a", "c > b"}


def test_values_that_many_share_stay_as_they_are_within_their_range(shuffled):
    rng = np.random.default_rng(0)
    grade = rng.integers(0, 5, ROWS)
    pay = 1000 * grade + rng.choice([13, 170, 485, 611], ROWS)
    real = pd.DataFrame({"grade": [f"grade {one}" for one in grade], "pay": pay})
    assert "pay by grade" in [rule.text for rule in rules_of(read_table(real))]
    made = pettk.protect(real, pet=shuffled).to_frame()
    assert {*zip(made.grade, made.pay, strict=True)} == {*zip(real.grade, real.pay, strict=True)}


def test_one_odd_person_never_shows_through_a_rule_a_grid_or_a_gap(shuffled):
    rng = np.random.default_rng(0)
    real = made_up(laboratory)[0].assign(amount=250 * rng.integers(4, 120, ROWS), sex=rng.choice(["f", "m"], ROWS))
    real["ward"] = np.where((real.sex == "f") & (rng.random(ROWS) < 0.17), "maternity", "general")
    real.loc[0, ["test", "value", "dose", "amount", "sex", "ward"]] = "ph", 11.0, 120.0, 10_137, "m", "maternity"
    table = read_table(real)
    for _ in range(30):
        prepared = Rules().prepare(table, shuffled, Guarantee(), Budget(0.0), rng)
        made = Rules().finish(shuffled.release(prepared.table, rng).table, prepared, rng)
        m = pd.DataFrame(made.values, columns=made.names)
        assert not (m.value.between(7.71, 17.9) | m.dose.between(41, 199) | (m.amount % 250 > 0)).any()
        assert not ((m.sex == table.values[0, table.index("sex")]) & (m.ward == table.values[0, -1])).any()


def test_the_state_holds_no_real_extreme(shuffled):
    table = read_table(made_up(laboratory)[0])
    plan = Rules().prepare(table, shuffled, Guarantee(), Budget(0.0), np.random.default_rng(0)).state
    assert {column.bounds for column in (*plan.columns, *plan.drawn)} == {(0, 0)}
    coding = next(one for one in plan.codings if one.name == "value")
    for key, knots in zip(coding.keys, coding.knots, strict=True):
        cells = np.sort(table.values[table.values[:, 0] == key, table.index("value")])
        assert cells[2] < knots[0] < knots[-1] < cells[-3]

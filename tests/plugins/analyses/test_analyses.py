import json
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import pettk
from pettk.api import ANY_TASK, PET, Release
from pettk.protocol.choices import default_recipe
from pettk_plugins.analyses import targets
from pettk_plugins.analyses.formula import Factor, parse

LOGISTIC = "ill ~ age + sex * smoker"


@dataclass(frozen=True, kw_only=True)
class Scrambler(PET):
    """A stranger's synthesizer that keeps no relation at all."""

    name = "scrambler"
    tasks = ANY_TASK
    publishes = synthesizes = True
    times: int = 1

    def release(self, train, rng):
        rows = rng.integers(len(train), size=(self.times * len(train), len(train.columns) + 1))
        return Release(train.with_rows(np.take_along_axis(train.values, rows[:, 1:], axis=0), train.labels[rows[:, 0]]))


def cohort(rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    age, sex, smoker = rng.integers(20, 80, rows), rng.choice(["f", "m"], rows), rng.integers(2, size=rows)
    score = 0.03 * (age - 50) + 0.5 * (sex == "m") + 0.4 * smoker
    return pd.DataFrame({"age": age, "sex": sex, "smoker": smoker, "years": rng.uniform(1, 3, rows).round(2)}).assign(
        ill=(rng.logistic(size=rows) < score) * 1,
        visits=lambda frame: rng.poisson(frame.years * np.exp(score - 1)),
        pressure=rng.normal(120 + 25 * score, 6).round(1),
        cost=rng.lognormal(5 + score, 1).round(2),
    )


def released(frame, pet, formulas, seed=0, **options):
    """The release as a frame, and what is stated of it."""
    table = pettk.api.read_table(frame, analyses=formulas, **options)
    (made,) = default_recipe(pet, table).make([(table, np.random.default_rng(seed))])
    flat = made.table.with_target_column()
    cells = zip(flat.columns, flat.values.T, strict=True)
    columns = {one.name: own if one.numeric else np.array(one.categories)[own.astype(int)] for one, own in cells}
    return pd.DataFrame(columns).astype({"ill": float}), made


@pytest.mark.parametrize(
    ("formula", "family", "fit"),
    [
        (LOGISTIC, "logistic", lambda rows: smf.logit(LOGISTIC, rows).fit(disp=0)),
        (
            "pressure ~ age + I(age**2) + sex",
            "linear",
            lambda rows: smf.ols("pressure ~ age + I(age**2) + sex", rows).fit(),
        ),
        ("log(cost) ~ age + C(smoker)", "linear", lambda rows: smf.ols("np.log(cost) ~ age + smoker", rows).fit()),
        ("linear: visits ~ sex", "linear", lambda rows: smf.ols("visits ~ sex", rows).fit()),
        ("visits ~ age + sex", "poisson", lambda rows: smf.poisson("visits ~ age + sex", rows).fit(disp=0)),
        (
            "visits ~ age + offset(log(years))",
            "poisson",
            lambda rows: smf.glm("visits ~ age", rows, family=sm.families.Poisson(), exposure=rows.years).fit(),
        ),
    ],
)
def test_a_strangers_synthesizer_keeps_each_kind_of_regression_and_invents_no_value(formula, family, fit):
    frame = cohort()
    release, made = released(frame, Scrambler(), [formula])
    real = fit(frame)
    assert (np.abs(fit(release).params.to_numpy() - real.params) < 2.5 * real.bse).all()
    assert made.stated["analyses"] == [formula]
    assert made.stated["by_analysis"][formula]["family"] == family
    response = parse(formula).response.column
    # An outlier is pulled in before any synthesizer sees it.
    assert len({*release[response].astype(float)} - {*frame[response]}) <= 1


@pytest.mark.parametrize("times", [1, 4])
def test_the_factor_is_the_ratio_of_the_true_error_to_the_stated_one(times):
    ratios, truth = [], np.array([120 - 37.5, 12.5, 0.75, 10])
    for seed in range(30):
        release, made = released(cohort(300, seed), Scrambler(times=times), ["pressure ~ age + sex + smoker"], seed)
        fit = smf.ols("pressure ~ age + sex + smoker", release).fit()
        ratios.append((fit.params - truth) / fit.bse / made.stated["standard_error_factor"])
    assert 0.7 < np.std(ratios) < 1.15
    assert made.stated["general_standard_error_factor"] == round((1 + times) ** 0.5, 2)


def test_several_analyses_are_kept_where_one_response_is_anothers_term():
    frame, formulas = cohort(), ["ill ~ pressure", "pressure ~ age + sex", "pressure ~ age"]
    release, made = released(frame, Scrambler(), formulas, target="ill")
    assert made.stated["analyses"] == formulas
    for formula, model in zip(formulas, (smf.logit, smf.ols, smf.ols), strict=True):
        real, fit = (model(formula, rows).fit(disp=0) for rows in (frame, release))
        assert (np.abs(fit.params - real.params) < 3 * real.bse).all()


def test_a_level_of_few_people_gets_no_coefficient():
    frame = cohort(400).assign(ward=[1] * 2 + [2, 3] * 199)
    frame.loc[:1, "pressure"] = 300
    results = pettk.evaluate(
        frame, pets=[Scrambler()], analyses="pressure ~ C(ward)", attacks=[], repeats=2, jobs=1, cache=False
    )
    assert list(*results.cells[1].coefficients.values()) == ["intercept", "ward = 3"]


def test_a_response_that_a_rule_fixes_breaks_no_rule():
    frame = cohort(600).assign(low=lambda rows: (rows.pressure - np.random.default_rng(0).uniform(0, 9, 600)).round(1))
    release, made = released(frame, Scrambler(), ["pressure ~ age"])
    assert (release.pressure >= release.low).all()
    assert made.stated["analyses"] + made.stated["analyses_not_kept"] == ["pressure ~ age"]


def test_dp_pays_for_an_analysis_from_its_epsilon(monkeypatch):
    spent, noisy = [], targets._with_noise
    monkeypatch.setattr(targets, "_with_noise", lambda *given: spent.append(given[2]) or noisy(*given))
    frame, pet = cohort(3000), pettk.api.installed("pets")
    pet = next(kind for kind in pet if kind.name == "synthetic:mst")(epsilon=4)
    release, made = released(frame[["age", "sex", "smoker", "ill"]], pet, [LOGISTIC, "age ~ sex"])
    from pettk_kernels.gaussian import rho_for

    assert made.guarantee.epsilon == 4
    assert made.left < 0.65
    assert sum(spent) == pytest.approx(rho_for(0.35 * 4, 1e-9))
    real, fit = (smf.logit(LOGISTIC, rows).fit(disp=0) for rows in (frame, release))
    factor = made.stated["by_analysis"][LOGISTIC]["standard_error_factor"]
    assert 1.1 < factor < 3
    assert (np.abs(fit.params - real.params) < 3 * factor * real.bse).all()


def test_no_row_moves_a_private_sum_by_more_than_its_bound():
    rows = np.array([[3.0, -4.0], [1e300, 1e300], [np.nan, 1.0], [np.inf, 0.0], [0.1, 0.0]])
    lengths = [np.linalg.norm(targets._whole_sum(row[None], 2.0)) / targets._GRID for row in rows]
    assert max(lengths) <= 1
    assert lengths[-1] == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize(
    "term", ["open({path!r}, 'w')", "{{open({path!r}, 'w')}}", "log(open({path!r}, 'w'))", "I(age.dump({path!r}))"]
)
def test_a_formula_is_never_run(term, tmp_path):
    with pytest.raises(pettk.InputError, match="never run"):
        parse("ill ~ " + term.format(path=str(tmp_path / "ran")))
    assert not list(tmp_path.iterdir())


def test_names_in_backticks_are_columns():
    formula = parse("`blood pressure` ~ np.log(`a*b`) + I(x^2) - 1")
    assert formula.factors == (Factor("blood pressure"), Factor("a*b", "log"), Factor("x", power=2))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("ill ~ agee", "no column 'agee'; did you mean 'age'"),
        ("ill ~ cost", "'cost' is set aside"),
        ("ill ~ years", "is the weight"),
        ("old ~ age", "separate 'old' perfectly"),
        ("months ~ age", "separate 'months' perfectly"),
        ("ward ~ age", "more than two values"),
        ("ill ~ log(sex)", "holds categories"),
        ("ill ~ ill + age", "both sides"),
        ("ill ~ (age + sex)**99", "powers up to 3"),
        ("ill ~ C(pressure):age:C(age)", "coefficients|varies"),
        ("age + sex", "not a formula"),
        ("ill ~ age +* (", "not a formula"),
        ("ill ~ 1", "at least one term"),
    ],
)
def test_bad_analyses_stop_before_any_training(formula, words):
    frame = cohort(300).assign(old=lambda rows: rows.age > 50, months=lambda rows: rows.age * 12, ward=[*"abc"] * 100)
    with pytest.raises(pettk.InputError, match=words):
        pettk.evaluate(frame, pets=[Scrambler()], analyses=[formula], drop="cost", weight="years", jobs=1)


def test_from_the_schema_to_the_report_the_command_and_the_note(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort(500)[["age", "sex", "smoker", "ill", "pressure"]].to_csv("t.csv", index=False)
    formulas = [LOGISTIC, "pressure ~ age"]
    options = {
        "pets": ["synthetic:cart"],
        "attacks": ["density", "exact-match"],
        "repeats": 4,
        "max_risk": 1,
        "jobs": 1,
    }
    results = pettk.evaluate("t.csv", analyses=formulas, **options)
    results.save("results")
    real, made = pettk.Results.load("results/results.json").cells
    assert results.run.ranking == ("analysis",)
    assert real.utility["analysis"].value == pytest.approx(1)
    assert 0.6 < made.utility["analysis"].value < 1
    assert "sex = m × smoker" in (tmp_path / "results/report.html").read_text()
    assert results.recommendation.command, results.recommendation.reason
    assert cli(*shlex.split(results.recommendation.command)[1:])[0] == 0
    side = json.loads((tmp_path / "protected.csv.json").read_text())
    assert side["analyses"] == formulas
    note = " ".join((tmp_path / "protected.csv.txt").read_text().split())
    assert f"regression {LOGISTIC}. Fit it" in note
    assert f"by {side['standard_error_factor']:g}." in note

    (tmp_path / "s.toml").write_text('analyses = ["pressure ~ age"]')
    assert pettk.protect("t.csv", pet="synthetic:cart", schema="s.toml").statement["analyses"] == ["pressure ~ age"]
    pettk.protect("t.csv", pet="anonymize:mondrian", out="protected.csv", overwrite=True)
    assert "synthetic" not in (tmp_path / "protected.csv.txt").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_one_outlier_neither_adds_a_relation_to_the_note_nor_takes_one_away(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(50, 10, (800, 4)).round(1), columns=[*"abcd"])
    frame["d"] = (frame.d + 0.4 * frame.c).round(1)
    frame.loc[0, [*"abcd"]] = 400, 400, 50, 5000
    lost = pettk.protect(frame, pet=Scrambler(), max_risk=1).statement["note"][-1]
    assert lost == "Set beside the real rows: the relation of 'c' to 'd' is flattened."


def test_the_answer_and_the_note_name_a_lost_effect_but_the_note_not_under_dp():
    frame = cohort(800)[["age", "sex", "pressure"]]
    lost = "the relation of 'age' to 'pressure' is flattened"
    assert lost in " ".join(pettk.protect(frame, pet=Scrambler(), max_risk=1).statement["note"])
    private = pettk.protect(frame, pet="synthetic:mst epsilon=0.1").statement
    assert private["standard_error_factor"] is None
    assert "'pressure'" not in " ".join(private["note"])
    options = {"attacks": "density", "repeats": 2, "max_risk": 1, "jobs": 1, "cache": False}
    results = pettk.evaluate(frame, pets=[Scrambler(), "synthetic:cart"], **options)
    assert results.run.ranking == ("every-column", "effects")
    assert lost in results.weaknesses(results.cells[1])[0]

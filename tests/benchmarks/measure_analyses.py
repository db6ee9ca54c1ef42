"""The figures in docs/analyses.md. statsmodels and pandas judge the written files; pettk only makes them.

    python tests/benchmarks/measure_analyses.py intervals synthetic:cart synthetic:actgan "synthetic:aim epsilon=3"
    python tests/benchmarks/measure_analyses.py risk synthetic:cart synthetic:actgan "synthetic:aim epsilon=3"
    python tests/benchmarks/measure_analyses.py totals synthetic:cart --samples 100
    python tests/benchmarks/measure_analyses.py weights synthetic:cart --samples 10

`protect` draws its noise from the operating system, so the figures vary a little. Tables come from PETTK_DATA.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from harness import data_file

import pettk

FORMULA = "outcome ~ age + sex + smoker + cholesterol"
TRUTH = pd.Series({"Intercept": -4.9, "sex[T.m]": 0.6, "age": 0.04, "smoker": 0.4, "cholesterol": 0.0046})
LOADINGS = np.random.default_rng(0).normal(size=(4, 20))


def cohort(rng, rows=3000):
    """Modest effects on an outcome, beside twenty measurements that are strongly tied to each other and to age."""
    age, male, smoker = rng.integers(18, 85, rows), rng.integers(2, size=rows), rng.integers(2, size=rows)
    cholesterol = np.rint(rng.normal(200 + 0.6 * age, 42))
    log_odds = np.column_stack([np.ones(rows), male, age, smoker, cholesterol]) @ TRUTH.to_numpy()
    hidden = np.column_stack([rng.normal(size=(rows, 3)), (age - 50) / 20])
    frame = pd.DataFrame(rng.normal(hidden @ LOADINGS).round(2)).add_prefix("measure_")
    outcome = np.where(rng.logistic(size=rows) < log_odds, "yes", "no")
    return frame.assign(age=age, sex=np.where(male, "m", "f"), outcome=outcome, smoker=smoker, cholesterol=cholesterol)


def written(frame, pet, **options):
    """The release as its recipient reads it, and its side file."""
    with tempfile.TemporaryDirectory() as folder:
        pettk.protect(frame, pet=pet, out=(out := Path(folder) / "release.csv"), **options)
        return pd.read_csv(out, keep_default_na=False), json.loads(out.with_suffix(".csv.json").read_text())


def logistic(frame):
    frame = frame.astype({"sex": str, "age": float, "smoker": float, "cholesterol": float})
    return smf.logit(FORMULA, frame.assign(outcome=(frame.outcome == "yes").astype(int))).fit(disp=0)


def intervals(pet, arguments):
    errors, naive, factors, real_errors = [], [], [], []
    for sample in range(arguments.samples):
        frame = cohort(np.random.default_rng(sample + 1))
        named = {} if arguments.unnamed else {"analyses": [FORMULA]}
        if sample < arguments.files:
            release, side = written(frame, pet, target=arguments.target, **named)
        else:
            protected = pettk.protect(frame, pet=pet, target=arguments.target, **named)
            release, side = protected.to_frame(), protected.statement
        fit = logistic(release)
        errors.append(fit.params - TRUTH)
        naive.append(fit.bse)
        real_errors.append(logistic(frame).bse)
        factors.append(side["standard_error_factor"] if side["analyses"] or arguments.unnamed else np.nan)
        if len(errors) % 25 == 0 or len(errors) == arguments.samples:
            print_coverage(errors, naive, factors, real_errors)


def print_coverage(errors, naive, factors, real_errors):
    errors, naive, factors = pd.DataFrame(errors), pd.DataFrame(naive), np.array(factors, dtype=float)
    table = {
        "covered": (errors.abs() <= 1.96 * naive.mul(factors, axis=0)).mean(),
        "without the factor": (errors.abs() <= 1.96 * naive).mean(),
        "bias / real error": errors.mean() / pd.DataFrame(real_errors).mean(),
        "mean / truth": 1 + errors.mean() / TRUTH,
    }
    print(f"{len(errors)} samples; mean factor {np.nanmean(factors):.2f}; none in {np.isnan(factors).sum()}")
    print(pd.DataFrame(table).round(3).to_string(), flush=True)


def risk(pet, arguments):
    frame = cohort(np.random.default_rng(1))
    for analyses in (None, [FORMULA]):
        options = {
            "target": arguments.target,
            "analyses": analyses,
            "share": "table",
            "jobs": 1,
            "repeats": arguments.rounds,
        }
        cell = pettk.evaluate(frame, pets=[pet], models="majority" if arguments.target else None, **options).cells[1]
        worth = {name: round(cell.utility[name].value, 3) for name in cell.utility.keys() & {"every-column", "effects"}}
        print("named" if analyses else "not named", cell.table_risk, worth)


def totals(pet, arguments):
    ratios, shown = [], 0
    for sample in range(arguments.samples):
        rng = np.random.default_rng(sample + 1)
        frame = cohort(rng, 2000)[["age", "sex", "outcome"]].assign(spend=rng.lognormal(6, 2, 2000).round(2))
        spend = written(frame, pet, target=arguments.target)[0].spend
        ratios.append((spend.sum(), frame.spend.sum()))
        shown += (spend == frame.spend.max()).any()
    made, real = np.transpose(ratios)
    print(f"ratio of the mean totals {made.mean() / real.mean():.3f}; mean ratio {np.mean(made / real):.3f}")
    print(f"middle 80% of the ratios {np.quantile(made / real, [0.1, 0.9]).round(2)}; highest value shown {shown}")


def weights(pet, arguments):
    real = pd.read_csv(source := data_file("acs_ma2019.csv.gz"), dtype=str, keep_default_na=False)
    releases = [written(source, pet, weight="PWGTP")[0].astype(str) for _ in range(arguments.samples)]
    weight, gaps = real.PWGTP.astype(float), {}
    for name in (name for name in releases[0] if real[name].nunique() <= 25):
        for level in real[name].value_counts().loc[lambda counts: counts >= 5].index:
            holds = real[name] == level
            share = np.average(holds, weights=weight)
            error = np.linalg.norm(weight * (holds - share)) / weight.sum()
            # A missing cell may be written as N or left empty, and a whole number with a point.
            spellings = {level, f"{level}.0", *[""] * (level == "N")}
            made = [np.average(one[name].isin(spellings), weights=one.PWGTP.astype(float)) for one in releases]
            gaps[name, level, int(holds.sum())] = (np.mean(made) - share) / error
    gaps = pd.Series(gaps).abs().sort_values()
    print(f"{(gaps <= 1).sum()} of {len(gaps)} shares within one standard error; the furthest:\n{gaps.tail(4)}")


def main():
    studies = {study.__name__: study for study in (intervals, risk, totals, weights)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("pets", nargs="+")
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--files", type=int, default=200, help="write only so many; judging a frame is twice as quick")
    parser.add_argument("--target", help="such as outcome")
    parser.add_argument("--unnamed", action="store_true", help="name no analysis")
    arguments = parser.parse_args()
    for pet in arguments.pets:
        print(pet, flush=True)
        start = time.process_time()
        studies[arguments.study](pet, arguments)
        print(f"{time.process_time() - start:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()

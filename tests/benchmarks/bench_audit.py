"""`pettk.audit` against SDMetrics' check for overfitting, on Adult with 20 training rows planted in the release."""

import pandas as pd
from harness import Comparison, data_file, seconds

import pettk


def compare():
    from sdmetrics.single_table import DCROverfittingProtection

    rows = pd.read_csv(data_file("adult.csv.gz")).sample(6000, random_state=0)
    train, holdout, release = rows[:2000], rows[2000:4000], pd.concat([rows[4000:], rows[:20]])
    columns = {name: {"sdtype": "categorical" if rows[name].dtype == object else "numerical"} for name in rows}
    metadata = {"tables": {"adult": {"columns": columns}}}
    found = {}

    def ours():
        found["ours"] = pettk.audit(train, holdout, release, target="income")

    def theirs():
        real, synthetic, control = (frame.reset_index(drop=True) for frame in (train, release, holdout))
        found["theirs"] = DCROverfittingProtection.compute(
            {"adult": real}, {"adult": synthetic}, control, metadata, "adult"
        )

    times = {"ours": seconds(ours, repeats=3), "theirs": seconds(theirs)}
    planted = sum(row < 20 for row in found["ours"].copied_rows)
    yield Comparison(
        job="audit with every attack, Adult, 2000 + 2000 real rows and 2020 released",
        against="SDMetrics, DCROverfittingProtection",
        **times,
        target=5,
        condition=planted == 20,
        note=f"names {planted} of 20 planted rows; SDMetrics scores {found['theirs']:.2f}, where 1 is safest",
    )

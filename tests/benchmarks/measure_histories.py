"""The figures of docs/histories.md and docs/databases.md.

Usage: python tests/benchmarks/measure_histories.py [cdnow] [pbcseq] [berka] [attacks] [null] [scale] [peers]

It needs the public tables in PETTK_DATA. `berka` writes to the empty database in PETTK_COPY_URL, and `peers` runs
MOSTLY AI's engine with the Python in PETTK_MOSTLY.
"""

import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pettk

DATA = Path(os.environ.get("PETTK_DATA", "."))
CART, METRICS = "synthetic:cart", ("lengths", "transitions", "person-detection")
SHOP = {"group": "customer_id", "time": "date"}
TESTS = runpy.run_path(str(Path(__file__).parents[1] / "plugins/histories/test_histories.py"))
PEER_SECONDS = 90


def show(name, cell, more=""):
    figures = "  ".join(
        f"{key} {cell.utility[key].value:.3f}"
        for key in (*METRICS, "relations", "person-columns")
        if key in cell.utility
    )
    print(f"{name:16} {figures}  risk {cell.risk.value:.3f} [{cell.risk.low:.3f}, {cell.risk.high:.3f}] {more}")


def evaluated(data, **options):
    results = pettk.evaluate(data, pets=[CART], jobs=1, cache=False, **options)
    for cell in results.cells:
        show(cell.pet, cell, f"{cell.risk.attack}, {results.run.repeats} rounds")
    print(results.recommendation.reason)
    return results


def cdnow():
    evaluated(DATA / "cdnow.txt.gz", repeats=6, **SHOP)


def pbcseq():
    def change(frame):
        """The mean over people of their own yearly change; and the change over all years together."""
        people = frame.assign(bili=np.log(frame.bili)).sort_values("day").groupby("id")[["bili", "day"]]
        ends = people.last() - people.first()
        return 365.25 * np.array([(ends.bili / ends.day).astype(float).mean(), ends.bili.sum() / ends.day.sum()])

    real, roles = pd.read_csv(DATA / "pbcseq.csv"), {"group": "id", "time": "day"}
    ratios = np.array([change(pettk.protect(real, pet=CART, **roles).to_frame()) for _ in range(40)]) / change(real)
    print("real", change(real), "ratio", ratios.mean(axis=0), "sd", ratios.std(axis=0))
    print("of 40 within a quarter", (abs(ratios - 1) <= 0.25).sum(axis=0))
    evaluated(real, **roles)


def berka():
    import sqlalchemy as sa

    def shares(tables):
        accounts, holders = tables["account"].account_id, tables["disp"]
        owners = holders[holders.type == "OWNER"].account_id.value_counts().reindex(accounts, fill_value=0)
        cards = holders.account_id[holders.disp_id.isin(tables["card"].disp_id)]
        loans, cards = (accounts.isin(ids).mean() for ids in (tables["loan"].account_id, cards))
        return f"one owner {(owners == 1).mean():.3f}, loan {loans:.3f}, card {cards:.3f}"

    print("real", shares({path.stem: pd.read_csv(path, sep=";") for path in (DATA / "berka").iterdir()}))
    url, schema = os.environ["PETTK_COPY_URL"], {"time": "date", "tables": {"district": {"public": True}}}
    for subject in ("client", "account"):
        pettk.protect(DATA / "berka", pet=CART, subject=subject, schema=schema, out=url, overwrite=True)
        with sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:")).connect() as connection:
            names = sa.inspect(connection).get_table_names()
            keys = "select contype, count(*) from pg_constraint where convalidated and conrelid > 16000 group by 1"
            tables = {name: pd.read_sql_table(name, connection) for name in names}
            print(subject, shares(tables), connection.exec_driver_sql(keys).all())
    evaluated(DATA / "berka", subject="client", schema=schema, repeats=4)


def audited(train, holdout, release):
    attacks = [*TESTS["ON_PEOPLE"], "combined"]
    return pettk.audit(train, holdout, release, attacks=attacks, **TESTS["ROLES"]).results.cells[-1]


def attacks():
    train, holdout, fresh = (TESTS["visits"](1000, seed) for seed in range(3))
    longest = train[train.patient.isin(train.groupby("patient").size().nlargest(50).index)]
    rest = fresh[~fresh.patient.isin(fresh.groupby("patient").size().nlargest(50).index)]
    releases = {"noisy": TESTS["noisy"](train), "longest": pd.concat([rest, TESTS["noisy"](longest)]), "fresh": fresh}
    for name, release in releases.items():
        cell = audited(train, holdout, release)
        found = cell.table_exposure
        show(name, cell, f"TPR at 1% {found.tpr_at_1pct_fpr.value:.3f}, copies {found.copies_rows}")


def null():
    """Every attack on a release, where the release is other people of the same population. No metric is run."""
    from pettk.base import Guarantee
    from pettk.data.audit import load_audit
    from pettk.data.options import TableOptions
    from pettk.risk.assess import assess
    from pettk.risk.attacking import attack_round
    from pettk.risk.calibration import complete
    from pettk.risk.people import one_round
    from pettk.workflows.audit import _attacks

    risks, chosen = [], [attack for attack in _attacks(None) if attack.default]
    for trial in range(100):
        tables = load_audit(*(TESTS["visits"](400, 3 * trial + at) for at in range(3)), TableOptions(**TESTS["ROLES"]))
        table, rounds = tables.table, one_round(tables.table, tables.members, trial)
        readers, rng = [one for one in chosen if "release" in one.needs], np.random.default_rng(trial)
        read = attack_round(readers, table, tables.members, lambda _, rng=rng: rng, release=tables.release)
        for outcome in read.values():
            object.__setattr__(outcome, "value", [outcome.value])
        scores = {
            key: one.value for key, one in complete(table, rounds, chosen, read, with_model=False).items() if one.ok
        }
        given = {"metrics": [], "guarantee": Guarantee(), "publishes": True, "share": "table"}
        risks.append(assess(table, rounds, scores, dp_cells=1, most_exposed=0, **given).risk)
    print([attack.name for attack in scores])
    print("mean risk", np.mean([risk.value for risk in risks]), "covers 0:", sum(risk.low <= 0 for risk in risks))


def scale():
    rng, people = np.random.default_rng(0), 100_000
    age, who = rng.integers(18, 90, people), np.repeat(np.arange(people), 1 + rng.negative_binomial(3, 0.25, people))
    days = pd.Series(rng.integers(1, 120, len(who))).groupby(who).cumsum()
    visits = {
        "visit_id": np.arange(len(who)) + 1,
        "patient_id": who + 1,
        "seen": pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D"),
        "pressure": (rng.normal(100 + age / 2, 12)[who] + rng.normal(0, 5, len(who))).round(),
        "cost": rng.lognormal(4, 1, len(who)).round(2),
        "code": rng.choice([f"C{number}" for number in range(40)], len(who)),
        "urgent": np.where(rng.random(len(who)) < age[who] / 300, "yes", "no"),
    }
    patients = {"patient_id": np.arange(people) + 1, "age": age, "sex": rng.choice(["f", "m"], people)}
    with tempfile.TemporaryDirectory() as folder:
        (real := Path(folder, "real")).mkdir()
        pd.DataFrame(patients).to_csv(real / "patients.csv", index=False)
        pd.DataFrame(visits).to_csv(real / "visits.csv", index=False)
        words = f"protect --data {real} --subject patients --time seen --pet {CART} --out {folder}/copy"
        subprocess.run([sys.executable, "-m", "pettk", *words.split()], check=True, stdout=subprocess.DEVNULL)
        used, made = resource.getrusage(resource.RUSAGE_CHILDREN), len(pd.read_csv(f"{folder}/copy/visits.csv"))
    print(f"{len(who):,} rows to {made:,}: {used.ru_utime + used.ru_stime:.0f} s, {used.ru_maxrss / 2**20:.2f} GB")


def peers():
    rows = pd.read_csv(DATA / "cdnow.txt.gz", sep=r"\s+", parse_dates=["date"])
    place = np.random.default_rng(0).permutation(rows.customer_id.max() + 1)[rows.customer_id]
    train, holdout = rows[place < 1000], rows[place >= 18_570]

    def judged(name, release, seconds):
        cells = pettk.audit(train, holdout, release, attacks=TESTS["ON_PEOPLE"], **SHOP).results.cells
        if name == "pettk":
            print("real", {key: round(cells[0].utility[key].value, 3) for key in METRICS}, len(train), "rows")
        show(name, cells[-1], f"{seconds:.1f} s")

    pettk.protect(train[:900], pet=CART, **SHOP)  # Imports are not counted for anyone.
    start = time.process_time()
    judged("pettk", pettk.protect(train, pet=CART, **SHOP).to_frame(), time.process_time() - start)
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(given := f"{folder}/train.csv", index=False)
        for name, python in (("hma", sys.executable), ("mostly", os.environ["PETTK_MOSTLY"]), ("par", sys.executable)):
            words = [python, Path(__file__).with_name("history_peers.py"), name, given, f"{folder}/out.csv"]
            done = subprocess.run([*words, str(PEER_SECONDS)], capture_output=True, text=True, check=False)
            if done.returncode:
                print(name, f"did not finish in {PEER_SECONDS} s" if done.returncode < 0 else done.stderr[-600:])
            else:
                judged(name, pd.read_csv(f"{folder}/out.csv", parse_dates=["date"]), float(done.stdout.split()[-1]))


if __name__ == "__main__":
    for part in (cdnow, pbcseq, berka, attacks, null, scale, peers):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            print(f"== {part.__name__}", flush=True)
            start = time.process_time()
            part()
            print(f"({time.process_time() - start:.0f} CPU seconds)", flush=True)

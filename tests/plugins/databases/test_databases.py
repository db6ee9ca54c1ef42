"""Linked tables: how they are read, copied, written and judged."""

import json
import os
import re
import secrets
import shlex
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import pettk
from pettk.api import Release, param
from pettk.cli import main
from pettk_plugins.synthesis.cart import CART as Cart

CART = "synthetic:cart"
PUBLIC = {"subject": "patients", "time": "admitted", "tables": {"wards": {"public": True}}}
QUICK = {"repeats": 2, "jobs": 1, "attacks": ["person-summary", "person-runs", "combined"]}
DDL = """
CREATE TABLE wards (ward_id INTEGER PRIMARY KEY, label VARCHAR(20) NOT NULL UNIQUE);
CREATE TABLE doctors (doctor_id INTEGER PRIMARY KEY, surname VARCHAR(30) NOT NULL, years INTEGER,
    boss_id INTEGER REFERENCES doctors (doctor_id));
CREATE TABLE patients (patient_id INTEGER PRIMARY KEY, email VARCHAR(60) NOT NULL UNIQUE, joined DATE NOT NULL,
    diabetic BOOLEAN NOT NULL);
CREATE TABLE visits (patient_id INTEGER NOT NULL REFERENCES patients (patient_id), number INTEGER NOT NULL,
    ward_id INTEGER REFERENCES wards (ward_id), doctor_id INTEGER NOT NULL REFERENCES doctors (doctor_id),
    admitted DATE NOT NULL, cost NUMERIC(8, 2) NOT NULL CHECK (cost > 0), PRIMARY KEY (patient_id, number));
CREATE TABLE tests (patient_id INTEGER NOT NULL, number INTEGER NOT NULL, test_id INTEGER PRIMARY KEY,
    glucose NUMERIC(4, 1), FOREIGN KEY (patient_id, number) REFERENCES visits (patient_id, number));
CREATE TABLE bills (bill_id INTEGER PRIMARY KEY, patient_id INTEGER NOT NULL REFERENCES patients (patient_id),
    amount INTEGER NOT NULL)
"""


def hospital(people=400, seed=0):
    """Diabetics have more visits and higher glucose, a fifth have no visit, and only those with visits get a bill."""
    rng, first = np.random.default_rng(seed), 1 + 10_000 * seed
    ids, diabetic = first + np.arange(people), rng.random(people) < 0.3
    joined = pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(0, 900, people), "D")
    sizes = (rng.random(people) > 0.2) * (1 + rng.poisson(1 + 3 * diabetic))
    who = np.repeat(np.arange(people), sizes)
    visits = pd.DataFrame({"patient_id": ids[who], "number": pd.Series(who).groupby(who).cumcount() + 1})
    visits["ward_id"] = pd.Series(rng.choice([1, 2, 3], len(who), p=[0.7, 0.2, 0.1]), dtype="Int64")
    visits.loc[rng.random(len(who)) < 0.25, "ward_id"] = None
    visits["doctor_id"] = rng.integers(1, 13, len(who))
    visits["admitted"] = joined[who] + pd.to_timedelta(
        pd.Series(rng.integers(5, 90, len(who))).groupby(who).cumsum(), "D"
    )
    visits["cost"] = rng.lognormal(5, 0.5, len(who)).round(2)
    at = np.repeat(np.arange(len(who)), rng.poisson(1.2, len(who)))
    tests = visits.loc[at, ["patient_id", "number"]].reset_index(drop=True).assign(test_id=first + np.arange(len(at)))
    tests["glucose"] = rng.normal(5 + 4 * diabetic[who[at]], 1).round(1)
    billed = np.flatnonzero(sizes)
    surnames = [f"Zz{letter}quist" for letter in "abcdefghijkl"]
    bosses = pd.array([None, *[1] * 11], dtype="Int64")
    return {
        "wards": pd.DataFrame({"ward_id": [1, 2, 3], "label": ["North", "South", "East"]}),
        "doctors": pd.DataFrame(
            {"doctor_id": range(1, 13), "surname": surnames, "years": range(3, 27, 2), "boss_id": bosses}
        ),
        "patients": pd.DataFrame(
            {
                "patient_id": ids,
                "email": [f"real{one}@mail.test" for one in ids],
                "joined": joined,
                "diabetic": diabetic,
            }
        ),
        "visits": visits,
        "tests": tests,
        "bills": pd.DataFrame(
            {
                "bill_id": first + billed,
                "patient_id": ids[billed],
                "amount": 100 * sizes[billed] + rng.integers(50, size=len(billed)),
            }
        ),
    }


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda bits: 7)


def engine(url):
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)


def filled(url):
    with engine(url).begin() as connection:
        for statement in DDL.split(";"):
            connection.exec_driver_sql(statement)
        for name, frame in hospital().items():
            dates = {column: frame[column].dt.date for column in frame.select_dtypes("datetime")}
            frame.assign(**dates).to_sql(name, connection, if_exists="append", index=False)
    return url


def read(url):
    with engine(url).connect() as connection:
        names = sa.inspect(connection).get_table_names()
        return {name: pd.read_sql_table(name, connection) for name in names}


def structure(url):
    with engine(url).connect() as connection:
        found = sa.inspect(connection)
        return {
            name: (
                [
                    (one["name"], str(one["type"]), one["nullable"] and not one.get("primary_key"))
                    for one in found.get_columns(name)
                ],
                found.get_pk_constraint(name)["constrained_columns"],
                sorted((one["constrained_columns"], one["referred_table"]) for one in found.get_foreign_keys(name)),
                len(found.get_check_constraints(name)),
            )
            for name in found.get_table_names()
        }


def check_copy(made):
    real = hospital()
    patients, visits, tests, bills = (made[name] for name in ("patients", "visits", "tests", "bills"))
    assert len(patients) == 400
    assert patients.patient_id.is_unique
    assert not set(patients.patient_id) & set(real["patients"].patient_id)
    assert made["wards"].to_numpy().tolist() == real["wards"].to_numpy().tolist()
    assert "quist" not in made["doctors"].to_csv()
    assert "mail.test" not in patients.to_csv()
    assert visits.doctor_id.isin(made["doctors"].doctor_id).all()
    assert visits.ward_id.isna().mean() == pytest.approx(0.25, abs=0.07)
    assert (visits.ward_id.dropna() == 1).mean() == pytest.approx(0.7, abs=0.08)
    assert (visits.sort_values("admitted").groupby("patient_id").cumcount().sort_index() + 1 == visits.number).all()
    joined = visits.merge(patients, validate="m:1")
    assert len(joined) == len(visits)
    assert (pd.to_datetime(joined.admitted) > pd.to_datetime(joined.joined)).all()
    assert (~patients.patient_id.isin(visits.patient_id)).mean() == pytest.approx(0.2, abs=0.08)
    deep = tests.merge(joined, validate="m:1")
    assert len(deep) == len(tests)
    assert deep.groupby("diabetic").glucose.mean().astype(float).tolist() == pytest.approx([5, 9], abs=0.5)
    assert set(bills.patient_id) == set(visits.patient_id)
    assert bills.amount.corr(bills.patient_id.map(visits.groupby("patient_id").size())) > 0.85


def test_frames_are_linked_by_names_and_values_and_copied():
    real = hospital()
    tables = pettk.inspect(real, schema=PUBLIC).data.tables
    assert {name: (one["role"], one["under"]) for name, one in tables.items()} == {
        "patients": ("people", None),
        "visits": ("owned", "patients"),
        "tests": ("owned", "visits"),
        "bills": ("owned", "patients"),
        "doctors": ("shared", None),
        "wards": ("public", None),
    }
    assert tables["visits"]["key"] == ["patient_id", "number"]
    check_copy(pettk.protect(real, pet=CART, schema=PUBLIC).to_frames())


def test_a_lookup_table_is_never_copied_unless_declared_public():
    protected = pettk.protect(hospital(150), pet=CART, subject="patients")
    made = protected.to_frames()
    assert "North" not in made["wards"].to_csv()
    assert made["visits"].ward_id.dropna().isin(made["wards"].ward_id).all()
    assert any("public = true" in warning for warning in protected.warnings)


def with_doctors(count, rng):
    real = {name: hospital(60)[name] for name in ("patients", "visits")}
    traits = pd.DataFrame(rng.normal(50, 10, (count, 12)).round(1)).add_prefix("trait")
    return real | {"doctors": traits.assign(doctor_id=range(1, count + 1))}


def test_a_small_lookup_table_keeps_its_keys_and_no_cell():
    protected = pettk.protect(with_doctors(99, np.random.default_rng(0)), pet=CART, subject="patients")
    made = protected.to_frames()
    assert made["doctors"].shape == (99, 13)
    assert made["doctors"].filter(like="trait").isna().all(axis=None)
    assert made["visits"].doctor_id.isin(made["doctors"].doctor_id).all()
    assert any("the cells of doctors are left blank" in warning for warning in protected.warnings)


def test_the_means_of_a_larger_lookup_table_hardly_follow_its_own_rows():
    real = with_doctors(300, np.random.default_rng(0))
    made = pettk.protect(real, pet=CART, subject="patients").to_frames()
    own, copied = (tables["doctors"].filter(like="trait").mean() for tables in (real, made))
    # In standard errors. At the subject's smoothing it would be about 1, and one doctor's say would show.
    assert 1.6 < np.sqrt(np.square(copied - own).mean()) / (10 / 300**0.5) < 4


@dataclass(frozen=True, kw_only=True)
class Careless(Cart):
    """It makes up the people, and hands over the real cells of one of their tables."""

    name = "careless"
    copied: str = param("", "That table.")

    def release(self, train, rng):
        def spoilt(made, real):
            links = []
            for link, own in zip(made.linked, real.linked, strict=True):
                rows = spoilt(link.table, own.table)
                if link.name == self.copied:
                    rows = replace(rows, values=np.resize(own.table.values, rows.values.shape))
                links.append(replace(link, table=rows))
            return replace(made, linked=tuple(links))

        return Release(spoilt(super().release(train, rng).table, train))


@pytest.mark.parametrize("table", ["doctors", "visits", "tests"])
def test_copies_in_any_table_stop_the_whole_database(table, tmp_path):
    real = hospital(120) | {"doctors": with_doctors(100, np.random.default_rng(0))["doctors"]}
    real["tests"]["sodium"] = np.random.default_rng(0).normal(140, 3, len(real["tests"])).round(2)
    with pytest.raises(pettk.InputError, match=rf"a copy of .*\(in the table '{table}'\), so nothing"):
        pettk.protect(real, pet=Careless(copied=table), schema=PUBLIC, out=tmp_path / "copy")
    assert not list(tmp_path.iterdir())


def test_matches_by_chance_in_narrow_tables_and_in_repeated_rows_are_no_copies():
    rng, real = np.random.default_rng(0), {name: hospital(120)[name] for name in ("patients", "visits")}
    real["doctors"] = pd.DataFrame({"doctor_id": range(1, 101), "share": rng.permutation(100) / 100, "on": [0, 1] * 50})
    plans = pd.DataFrame(
        {"patient_id": range(1, 121), "fee": rng.integers(60, size=120), "day": rng.integers(60, size=120)}
    )
    real["payments"] = plans.loc[plans.index.repeat(40)]
    checks = pettk.protect(real, pet=CART, subject="patients").checks
    assert checks.linked.keys() == {"visits", "doctors", "payments"}
    assert checks.linked["doctors"].copied_rows > 12
    assert checks.linked["payments"].copied_rows < 12


def test_a_rare_category_is_not_even_listed_and_small_numbers_are_no_links():
    real = {name: hospital(150)[name] for name in ("patients", "visits")}
    wards = pd.Categorical(["isolation", *np.resize(["day", "night", "day"], len(real["visits"]) - 1)])
    real["visits"] = real["visits"].assign(shift=wards)
    assert pettk.inspect(real).data.tables["visits"]["links"] == {"patient_id": "patients"}
    assert {*pettk.protect(real, pet=CART).to_frames()["visits"]["shift"].cat.categories} == {"day", "night"}


def test_empty_tables_and_those_of_a_few_people_come_out_empty(tmp_path):
    real = {name: hospital(100)[name] for name in ("patients", "bills")}
    real["none"] = pd.DataFrame({"patient_id": [1], "dose": [1.5]})[:0]
    real["few"] = pd.DataFrame({"patient_id": [1, 2, 2, None], "disease": ["kuru", "kuru", "yaws", "yaws"]})
    for out in ("copy", "copy.db"):
        protected = pettk.protect(real, pet=CART, out=tmp_path / out)
    made = read(f"sqlite:///{tmp_path}/copy.db")
    assert [(len(made[name]), *made[name]) for name in ("none", "few")] == [(0, *real["none"]), (0, *real["few"])]
    assert (tmp_path / "copy" / "few.csv").read_text(encoding="utf-8-sig").split() == ["patient_id,disease"]
    assert any("few: 1 row left out" in warning for warning in protected.warnings)


def test_a_table_that_joins_two_others_keeps_one_owner_for_each():
    rng = np.random.default_rng(0)
    second = np.flatnonzero(rng.random(500) < 0.25)
    roles = pd.DataFrame({"account_id": np.r_[second, :500] + 1, "role": ["second"] * len(second) + ["owner"] * 500})
    real = {
        "holders": roles.assign(client_id=np.arange(len(roles)) + 1),
        "clients": pd.DataFrame({"client_id": np.arange(len(roles)) + 1}),
        "accounts": pd.DataFrame({"account_id": np.arange(500) + 1, "balance": rng.normal(500, 90, 500).round()}),
    }
    for subject in ("clients", "accounts"):
        made = pettk.protect(real, pet=CART, subject=subject).to_frames()
        holders = made["holders"]
        assert sorted(holders.account_id[holders.role == "owner"]) == sorted(made["accounts"].account_id)
        assert sorted(holders.client_id) == sorted(made["clients"].client_id)
        assert holders.groupby("account_id").size().max() == 2


def test_a_folder_goes_to_a_folder_with_evidence_and_a_record(tmp_path, capsys):
    source, out, schema = tmp_path / "real", tmp_path / "copy", tmp_path / "schema.toml"
    source.mkdir()
    for name, frame in hospital().items():
        frame.to_parquet(source / "bills.parquet") if name == "bills" else frame.to_csv(
            source / f"{name}.csv", index=False
        )
    assert (
        main(["inspect", str(source), "--subject", "patients", "--time", "admitted", "--write-schema", str(schema)])
        == 0
    )
    assert "└── tests" in capsys.readouterr().out
    schema.write_text(schema.read_text().replace("[tables.wards]", "[tables.wards]\npublic = true"))
    results = pettk.evaluate(source, pets=[CART, "synthetic:mst"], schema=schema, **QUICK)
    real, cart, other = results.cells
    assert "one table" in other.reason
    assert real.risk.value > 0.8 > 0.2 > cart.risk.value
    assert cart.utility["relations"].value < real.utility["relations"].value + 0.1
    assert cart.utility["lengths"].value > 0.85
    results.save(tmp_path / "run")
    assert "rows in visits" in (tmp_path / "run" / "report.html").read_text()

    given = {"pet": CART, "evidence": tmp_path / "run" / "results.json", "max_risk": 1, "out": out}
    for change in (
        {"subject": "patients"},
        {"schema": schema, "subject": "doctors"},
        {"schema": schema, "drop": "cost"},
    ):
        with pytest.raises(pettk.InputError, match="did not evaluate"):
            pettk.protect(source, **change, **given)
    assert pettk.protect(source, schema=schema, record=tmp_path / "record.json", **given).risk == cart.risk
    check_copy({path.stem: (pd.read_csv if path.suffix == ".csv" else pd.read_parquet)(path) for path in out.iterdir()})
    assert json.loads((tmp_path / "copy.json").read_text())["sha256"] in (tmp_path / "record.json").read_text()
    for place, problem in ((out, "already exists"), (source, "is the source"), (source / "in", "lies in it")):
        with pytest.raises(pettk.InputError, match=problem):
            pettk.protect(source, pet=CART, schema=schema, out=place, overwrite=place != out)


def test_an_audit_tells_a_copied_database_from_a_fresh_one():
    def cell(release):
        return pettk.audit(hospital(200), hospital(200, 1), release, schema=PUBLIC).results.cells[-1]

    # Only the tables below the people are copied.
    copied = hospital(200)
    copied["patients"] = copied["patients"].assign(joined=pd.Timestamp("2018-01-01"))
    assert cell(copied).risk.value > 0.5
    fresh = cell(other := hospital(200, 2))
    assert fresh.risk.low <= 0

    # Here each table is sound, but the tests' results and the bills have gone to the wrong people.
    other["tests"]["glucose"] = np.random.default_rng(0).permutation(other["tests"].glucose)
    other["bills"]["amount"] = np.random.default_rng(0).permutation(other["bills"].amount)
    mixed = cell(other).utility
    assert fresh.utility["person-columns"].value > mixed["person-columns"].value + 0.1
    assert mixed["relations"].value > fresh.utility["relations"].value + 0.03


def test_sqlite_keeps_its_tables_types_and_constraints(tmp_path):
    source, out = filled(f"sqlite:///{tmp_path}/real.db"), tmp_path / "copy.sqlite"
    pettk.protect(tmp_path / "real.db", pet=CART, schema=PUBLIC, out=out)
    assert structure(f"sqlite:///{out}") == structure(source)
    check_copy(read(f"sqlite:///{out}"))
    with closing(sqlite3.connect(out)) as connection:
        assert not connection.execute("PRAGMA foreign_key_check").fetchall()
    with pytest.raises(pettk.InputError, match="is the source"):
        pettk.protect(source, pet=CART, schema=PUBLIC, out=tmp_path / "real.db", overwrite=True)


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("patients", lambda f: pd.concat([f, f[:2]]), "'patients', column 'patient_id': the key repeats in 2 rows"),
        (
            "patients",
            lambda f: f[~f.patient_id.isin(hospital(50)["bills"].patient_id[:3])],
            "'patient_id': .* rows with a link to nothing in 'patients'",
        ),
        (
            "patients",
            lambda f: f.assign(bill_id=hospital(50)["bills"].bill_id[0]),
            "circle: .*patients.bill_id to bills",
        ),
    ],
)
def test_bad_keys_are_named(table, change, message):
    real = hospital(50)
    with pytest.raises(pettk.InputError, match=message):
        pettk.inspect(real | {table: change(real[table])}, subject="patients")


def test_what_is_unclear_or_unsafe_is_refused():
    real = hospital(50)
    for options, message in (
        ({}, "name the table whose rows are the people"),
        ({"subject": "patient"}, "did you mean 'patients'"),
        ({"subject": "patients", "time": "when"}, "no table has the column 'when'"),
        ({"schema": {"subject": "patients", "tables": {"bills": {"public": True}}}}, "holds keys of 'patients'"),
        ({"schema": {"subject": "patients", "tables": {"wards": {"pubic": True}}}}, "did you mean 'public'"),
    ):
        with pytest.raises(pettk.InputError, match=message):
            pettk.protect(real, pet=CART, **options)


@pytest.fixture
def databases():
    """The URLs of two empty databases."""
    if not (server := os.environ.get("PETTK_TEST_POSTGRES")):
        pytest.skip("PETTK_TEST_POSTGRES does not name a PostgreSQL server; .ci/run starts one")
    names = [f"pettk_{secrets.token_hex(6)}" for _ in range(2)]
    with engine(server).connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for name in names:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield [f"{server.rpartition('/')[0]}/{name}" for name in names]
        for name in names:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


def test_postgresql_is_copied_and_its_password_is_kept_nowhere(databases, tmp_path, capsys, monkeypatch):
    source, out = filled(databases[0]), databases[1]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (schema := tmp_path / "schema.toml").write_text(
        'subject = "patients"\ntime = "admitted"\ntables.wards.public = true'
    )
    given = ["--data", source, "--schema", str(schema), "--pet", CART]
    run = ["--repeats", "2", "--jobs", "1", "--attack", "person-runs", "--out", str(tmp_path / "run")]
    assert main(["evaluate", *given, *run]) == 0
    assert main(["protect", *given, "--out", out, "--record", str(tmp_path / "record.json")]) == 0
    assert structure(out) == structure(source)
    check_copy(read(out))
    assert main(["protect", *given, "--out", out]) == 2
    assert main(["protect", *given, "--out", out, "--overwrite"]) == 0
    for name in (source, source.replace("127.0.0.1", "localhost")):
        assert main(["protect", *given, "--out", name, "--overwrite"]) == 2
    assert read(source)["patients"].email.str.endswith("mail.test").all()

    password = sa.make_url(source).password
    assert main(["inspect", source.replace(password, f"{password}x")]) == 2
    assert main(["inspect", f"{source}_absent"]) == 2
    assert main(["inspect", source.replace(password, f"x@{password}")]) == 2
    printed = "".join(capsys.readouterr())
    assert "the user or the password was refused" in printed
    assert "no such database" in printed
    assert password not in printed
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]


def test_a_refused_row_leaves_postgresql_empty(databases):
    source, out = filled(databases[0]), databases[1]
    with engine(source).begin() as connection:
        connection.exec_driver_sql("ALTER TABLE bills ADD CONSTRAINT small CHECK (bill_id < 1000)")
    with pytest.raises(pettk.InputError, match=r"refused the table 'bills' \(CheckViolation, small\)"):
        pettk.protect(source, pet=CART, schema=PUBLIC, out=out)
    assert not read(out)


def test_the_manuals_page_runs_from_the_database_to_its_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filled("sqlite:///hospital.db")
    page = (Path(__file__).parents[3] / "docs/databases.md").read_text(encoding="utf-8")
    # So few people cannot show a low risk, and two rounds are enough to run the commands.
    more = {"inspect": [], "evaluate": ["--repeats", "2", "--jobs", "1"], "protect": ["--max-risk", "1"]}
    for language, text in re.findall(r"```(sh|toml)\n(.*?)```", page, flags=re.DOTALL):
        if language == "toml":
            Path("hospital.toml").write_text(text)
        else:
            words = shlex.split(text)[1:]
            assert main(words + more[words[0]]) == 0, text
    check_copy(read("sqlite:///copy.db"))


def test_a_blanked_lookup_table_passes_its_checks(tmp_path):
    real, source, out = with_doctors(20, np.random.default_rng(0)), tmp_path / "real.db", tmp_path / "copy.db"
    doctors = [(one, 900 * one, 30 + one, "fm"[one % 2]) for one in range(1, 21)]
    with closing(sqlite3.connect(source)) as connection, connection:
        connection.execute(
            "CREATE TABLE doctors (doctor_id INTEGER PRIMARY KEY, pay INTEGER NOT NULL CHECK (pay > 0), "
            "age INTEGER NOT NULL CHECK (age >= 20), sex TEXT NOT NULL CHECK (sex IN ('f', 'm')))"
        )
        connection.executemany("INSERT INTO doctors VALUES (?, ?, ?, ?)", doctors)
        for name in ("patients", "visits"):
            real[name].to_sql(name, connection, index=False)
    declared = {"age": {"bounds": [20, 80]}, "sex": {"categories": ["f", "m"]}}
    pettk.protect(source, pet=CART, subject="patients", schema={"tables": {"doctors": {"columns": declared}}}, out=out)
    assert read(f"sqlite:///{out}")["doctors"][["pay", "age", "sex"]].to_numpy().tolist() == [[1, 20, "f"]] * 20

import json
import re
import sqlite3
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from faker import Faker

import pettk
from pettk.api import PET, Release
from pettk.cli import main
from pettk.workflows.protect import protect

DEFINITION = """create table customers (
    CustomerId integer primary key,
    FirstName text not null check (length(FirstName) <= 12),
    LastName text not null,
    Plan text not null check (Plan in ('basic', 'plus')),
    Account text not null unique check (Account glob 'AC-[0-9][0-9][0-9][0-9][0-9]'),
    Address text not null check (length(Address) <= 24),
    Phone text not null unique,
    Email text not null unique check (Email like '%_@_%' and length(Email) <= 32),
    Spent integer not null
)"""
FAKED = ["CustomerId", "FirstName", "LastName", "Account", "Address", "Phone", "Email"]
PETS = ["synthetic:cart", "synthetic:mst epsilon=10", "anonymize:mondrian k=5"]


@pytest.fixture(scope="module")
def customers():
    rng, faker, rows = np.random.default_rng(0), Faker(), range(1, 401)
    faker.seed_instance(0)
    return pd.DataFrame(
        {
            "CustomerId": rows,
            "FirstName": [faker.first_name() for _ in rows],
            "LastName": [faker.last_name() for _ in rows],
            "Plan": rng.choice(["basic", "plus"], 400),
            "Account": [f"AC-{n:05}" for n in rows],
            "Address": [faker.street_address()[:24] for _ in rows],
            "Phone": [f"(617) 253-{n + 1000}" for n in rows],
            "Email": [f"{faker.user_name()[:12]}{n}@mail.test" for n in rows],
            "Spent": rng.gamma(3, 20, 400).astype(int),
        }
    )


@pytest.mark.parametrize("pet", PETS[:2])
def test_a_copy_inserts_beside_the_real_rows_with_the_constraints_on(customers, pet, tmp_path, capsys):
    customers.to_csv(source := tmp_path / "in.csv", index=False)
    out = tmp_path / "out.csv"
    assert main(["protect", "--data", str(source), "--pet", *pet.split(), "--fake", "all", "--out", str(out)]) == 0
    copy = pd.read_csv(out)
    assert list(copy) == list(customers)
    database = sqlite3.connect(":memory:")
    database.execute(DEFINITION)
    for frame in (customers, copy):
        frame.to_sql("customers", database, if_exists="append", index=False)
    database.close()
    assert copy.Phone.str.fullmatch(r"\(\d{3}\) 555-01\d\d").all()
    assert copy.Email.str.fullmatch(r"\w+@example\.(com|net|org)").all()
    stated = json.loads(out.with_suffix(".csv.json").read_text())
    assert stated["stand_ins"] == FAKED
    assert any("stand-ins" in caveat for caveat in stated["caveats"]) == ("mst" in pet)
    assert "Filled with stand-ins: 'CustomerId'" in capsys.readouterr().out


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta", "sav"])
def test_every_format_takes_them(customers, suffix, tmp_path):
    made = protect(customers.assign(Fax=None), pet=PETS[0], fake="all", out=tmp_path / f"out.{suffix}")
    assert made.to_frame().Fax.isna().all()
    assert not made.dropped
    assert made.to_frame().CustomerId.dtype.kind == "i"


def test_a_stand_in_owes_nothing_to_its_row(customers):
    # The rows come through as they are, and each real cell tells its row's plan.
    frame = customers.assign(Email=customers.Email.mask(customers.Plan == "plus"))
    frame["Account"] = np.where(frame.Plan == "plus", "PL", "BA") + frame.Account.str[2:]
    frame["CustomerId"] = frame.Spent.rank(method="first").astype(int)
    copy = protect(frame, pet=PETS[2], quasi_identifiers="Plan", fake="all").to_frame()
    assert copy.Email.notna().all()
    assert abs(copy.CustomerId.corr(copy.Spent)) < 0.25
    assert abs((copy.Account.str[0] == "P").corr(copy.Plan == "plus")) < 0.25


@pytest.mark.parametrize("pet", PETS[:2])
def test_one_persons_pattern_or_length_shapes_nothing(customers, pet, monkeypatch):
    monkeypatch.setattr("pettk.workflows.stand_ins.secure_generator", lambda: np.random.default_rng(0))
    odd = {
        "Account": "VIP/0000000007",
        "Address": "The Old Rectory, " * 9,
        "Phone": "+44 20 1234 5678",
        "Email": "x" * 70,
    }
    other = pd.concat([customers, customers.tail(1).assign(CustomerId=123456789, **odd)])
    first, second = (
        protect(frame, pet=f"{pet} rows=500", fake="all").to_frame()[FAKED] for frame in (customers, other)
    )
    assert first.equals(second)


def test_a_named_column_is_faked_even_if_it_would_have_been_released(customers):
    frame = customers.assign(City=np.resize(["Ayr", "Bath"], 400))
    made = protect(frame, pet=PETS[0], fake="city,Email")
    assert list(copy := made.to_frame()) == ["Plan", "Email", "Spent", "City"]
    assert copy.City.nunique() > 20
    assert "Phone" in made.dropped
    assert "Email" not in made.dropped


@dataclass(frozen=True, kw_only=True)
class Linked(PET):
    name = "linked"
    publishes = links_rows = True
    tasks = frozenset({"none"})

    def release(self, train, rng):
        return Release(replace(train, values=train.values.copy()), np.arange(len(train)))


def test_linked_rows_keep_their_persons_stand_ins(customers):
    visits = pd.concat([customers[["Spent", "CustomerId", "Email"]]] * 3).assign(OrderId=range(5000, 6200))
    copy = protect(visits, pet=Linked(), group="CustomerId", fake="all").to_frame()
    assert list(copy) == list(visits)
    assert copy.groupby("CustomerId").agg({"Email": "nunique", "OrderId": "nunique"}).eq([1, 3]).all(axis=None)
    assert not {*copy.CustomerId} & {*visits.CustomerId}
    assert copy.OrderId.is_unique


@pytest.mark.parametrize(
    ("header", "cell", "pattern"),
    [
        ("ssn", "123-45-{n:04}", r"9\d\d-[0-4]\d-\d{4}"),
        ("x", "10.0.{n}.1", r"(192\.0\.2|198\.51\.100|203\.0\.113)\.\d+"),
        ("x", "https://real.test/{n}", r"https://example\.\w+/\w+"),
        ("x", "{n:08}-1111-4111-a111-111111111111", r"[0-9a-f]{8}-[0-9a-f]{4}-4.{21}"),
        ("mobile", "07123 456{n:03}", r"0(7700 900|2079 460|1\d\d4 960)\d{3}"),
        ("phone", "617253{n:04}", r"\d{3}55501\d\d"),
        ("fax", "+1 (617) 253-{n:04}", r"1 \(\d{3}\) 555-01\d\d"),
        ("zip", "0{n:04}", r"\d{5}"),
        ("notes", "Seen on ward {n} about a secret", r"[A-Za-z .]+"),
        ("patient_name", "Ann Secret{n}", r"\w+ \w+"),
    ],
)
def test_each_sort_of_column(header, cell, pattern):
    frame = pd.DataFrame({"age": np.resize([30, 40, 50], 90), header: [cell.format(n=n) for n in range(90)]})
    copy = protect(frame, pet=PETS[2], fake=header, no_group=True).to_frame()
    assert all(re.fullmatch(pattern, str(cell).zfill(5 * (header == "zip"))) for cell in copy[header])


def test_evidence_still_holds_since_stand_ins_tell_nothing(customers, tmp_path):
    pettk.evaluate(customers, pets=[PETS[0]], attacks=["marginals"], repeats=2, jobs=1).save(tmp_path)
    made = protect(customers, pet=PETS[0], fake="Email", evidence=tmp_path / "results.json", max_risk=1)
    assert made.risk is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "Account"}, "'Account', so it would come out empty; name it in --fake"),
        ({"fake": "Emial"}, "did you mean 'Email'"),
        ({"fake": "Plan", "target": "Plan"}, "is the target"),
        ({"fake": "all", "target": "Plan", "out": "model.onnx"}, "this is a model"),
    ],
)
def test_refusals(customers, options, message):
    with pytest.raises(pettk.InputError, match=message):
        protect(customers, pet=PETS[0], **options)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_stand_ins_are_text_and_not_labelled_codes_in_statistical_files(suffix, tmp_path):
    import pyreadstat

    frame = pd.DataFrame({"patient_id": [f"P{number:05}" for number in range(200)], "age": np.arange(200) % 60 + 18})
    pettk.protect(frame, pet="synthetic:cart", fake="all", out=tmp_path / f"copy.{suffix}")
    keys = getattr(pyreadstat, f"read_{suffix}")(tmp_path / f"copy.{suffix}")[0].patient_id
    assert keys.str.fullmatch(r"P\d{5}").all()

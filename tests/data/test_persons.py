"""The column that says whose row it is: found where there is one, and claimed nowhere else."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.data.audit import load_audit
from pettk.data.loading import load_table
from pettk.data.options import TableOptions

N = 1200


def rng():
    return np.random.default_rng(3)


def strangers(rows=N, traits=True, **columns):
    """One row for each person."""
    r = np.random.default_rng(4)
    own = {"age": r.integers(18, 90, rows), "sex": r.choice(["f", "m"], rows)} if traits else {}
    return pd.DataFrame({**own, "pulse": r.integers(50, 110, rows), "y": r.choice(["no", "yes"], rows), **columns})


def visits(key, spell=int, traits=True, counter=False, people=200, shuffle=True, **columns):
    """One to nine rows for each person, who is named in the column `key`."""
    r = rng()
    frame = strangers(people, traits, **{key: list(map(spell, r.permutation(9000)[:people] + 1000))}, **columns)
    frame = frame.loc[frame.index.repeat(r.integers(1, 10, people))]
    frame = frame.assign(pulse=r.integers(50, 110, len(frame)), y=r.choice(["no", "yes"], len(frame)))
    if counter:
        frame["wave"] = frame.groupby(key).cumcount()
    return frame.sample(frac=1, random_state=0) if shuffle else frame


def shared(key, size, spell=int, traits=True, **fixed):
    """Strangers, who share the values of `key`. Each of `fixed` is a function of that."""
    codes = rng().integers(size, size=N)
    columns = {name: [derive(code) for code in codes] for name, derive in fixed.items()}
    return strangers(traits=traits, **{key: list(map(spell, codes))}, **columns)


def letters(number):
    return "".join("bcdfghklmn"[int(digit)] + "aeiou"[int(digit) % 5] for digit in str(number)).title()


def with_column(frame, name, size, spell=int):
    return frame.assign(**{name: list(map(spell, np.random.default_rng(5).integers(size, size=len(frame))))})


def finding(frame, **options):
    loaded = load_table(frame, TableOptions(**options))
    return loaded.options.group, loaded.summary.person_candidates


HEADERS = [
    *("patient_id", "PatientID", "Patient", "MRN", "customer", "user", "USUBJID", "respondent_no", "student_id"),
    *("Patientennummer", "Kundennr", "N° client", "id_paciente", "numéro du patient", "klantnummer", "hasta_no"),
    *("환자번호", "患者ID", "顧客番号", "номер пациента", "dni", "employee_id", "account_id", "hashed_user_id"),
]


@pytest.mark.parametrize("header", HEADERS)
def test_a_header_that_names_a_person_is_enough(header):
    assert finding(visits(header, traits=False)) == (header, ())


CLEAR = {
    "codes": (lambda: visits("patient", "P-{}".format), "patient"),
    "e-mail": (lambda: visits("email", "u{}@example.org".format, traits=False), "email"),
    "names": (lambda: visits("patient name", lambda n: f"{letters(n)} {letters(n * 7)}"), "patient name"),
    "bare id": (lambda: visits("id"), "id"),
    "unknown header": (lambda: visits("x", lambda n: f"AB{n * 977}"), "x"),
    "few people": (lambda: visits("subject", people=9), "subject"),
    "one repeats": (lambda: strangers(patient=[*range(100, 1000), *[99] * 300]), "patient"),
    "row numbers": (lambda: visits("patient_id").assign(id=lambda t: np.arange(len(t))), "patient_id"),
    "doctors": (lambda: with_column(visits("patient_id"), "doctor_id", 40), "patient_id"),
    "sales staff": (lambda: with_column(visits("customer_id", traits=False), "employee_id", 40), "customer_id"),
    "two numbers": (lambda: visits("patient_id").assign(mrn=lambda t: t.patient_id * 31), "patient_id"),
    "households": (lambda: visits("person_id").assign(household_id=lambda t: t.person_id // 100), "person_id"),
}


@pytest.mark.parametrize("case", CLEAR)
def test_a_clear_person_column_is_used(case):
    make, name = CLEAR[case]
    assert finding(make()) == (name, ())


def panel_of_households():
    homes = strangers(300, hh_id=np.arange(300) // 3 + 500, person=np.arange(300) % 3 + 1)
    return pd.concat([homes.assign(wave=wave) for wave in range(3)])


UNCLEAR = {
    "two roles": (lambda: with_column(visits("user_id", traits=False), "client_id", 300), ("user_id", "client_id")),
    "bare id": (lambda: visits("id", traits=False), ("id",)),
    "traits alone": (lambda: visits("x"), ("x",)),
    "a counter": (lambda: visits("x", traits=False, counter=True), ("x",)),
    "words": (lambda: visits("x", letters), ("x",)),
    "attributes": (lambda: visits("x", traits=False, a=np.arange(200) % 7, b=np.arange(200) % 4), ("x",)),
    "long numbers": (lambda: visits("x", lambda n: 10**8 + n * 977, traits=False), ("x",)),
    "orders": (lambda: visits("order_id", traits=False), ("order_id",)),
    "often empty": (lambda: visits("customer_id", lambda n: n if n % 2 else None), ("customer_id",)),
    "within households": (panel_of_households, ("hh_id",)),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_an_unclear_one_is_a_candidate(case):
    make, names = UNCLEAR[case]
    assert finding(make()) == (None, names)


def by_month(header):
    months, shops = np.divmod(np.arange(N), 25)
    return strangers(traits=False, **{header: months + 1, "store": shops})


NOBODY = {
    "own numbers": lambda: strangers(patient_id=rng().permutation(N), household_id=np.arange(N) // 3),
    "age": lambda: strangers().assign(band=lambda t: t.age // 10, born=lambda t: 2024 - t.age).sort_values("age"),
    "age, unknown header": lambda: shared("x", 70, traits=False, band=lambda n: n // 10, adult=lambda n: n > 17),
    "months": lambda: by_month("month"),
    "months, unknown header": lambda: by_month("x"),
    "school classes": lambda: shared("class_id", 60, traits=False, age=lambda n: 6 + n % 7),
    "income": lambda: shared("income", 300, lambda n: n * 250, decile=lambda n: n // 30),
    "income, unknown header": lambda: shared("x", 300, lambda n: n * 250, False, decile=lambda n: n // 30),
    "industry": lambda: shared("INDP", 200, lambda n: n * 37, False, sector=lambda n: f"s{n * 7 % 19}"),
    "occupation": lambda: shared("x", 120, letters, False, major=lambda n: n // 12, minor=lambda n: n // 4),
    "cabins": lambda: shared("cabin", 400, "C{}".format, deck=lambda n: n % 7, fare=lambda n: n % 50 + 0.5),
    "tickets": lambda: shared("ticket", 500, lambda n: 10**7 + n * 13, fare=lambda n: n % 90, port=lambda n: n % 3),
    "cabins, unknown header": lambda: shared("x", 400, "C{}".format, deck=lambda n: n % 7, fare=lambda n: n % 50),
    "postcodes": lambda: shared("zip", 300, "{:05}".format, False, town=lambda n: n % 60, rural=lambda n: n % 7 > 2),
    "households": lambda: shared("household_id", 400, rooms=lambda n: n % 6, tenure=lambda n: n % 5),
    "places in a household": lambda: strangers(hh_id=np.arange(N) // 4, person_no=np.arange(N) % 4 + 1),
    "wards": lambda: shared("ward_id", 25, traits=False, floor=lambda n: n % 4, wing=lambda n: n % 3),
    "products": lambda: shared("product_id", 300, traits=False, price=lambda n: n % 41, brand=lambda n: n % 9),
    "doctors": lambda: shared("doctor_id", 60, traits=False, clinic=lambda n: n % 7, field=lambda n: n % 5),
    "staff who served": lambda: shared("employee_id", 60),
    "school subjects": lambda: shared("subject", 14, letters, traits=False),
    "kinds of customer": lambda: shared("customer", 3, letters, traits=False),
    "counts of people": lambda: shared("num_patients", 200, traits=False),
    "given names": lambda: shared("first name", 80, letters, traits=False, sex=lambda n: "fm"[n % 2]),
    "dates": lambda: shared("seen", 300, lambda n: str(np.datetime64("2020-01-01") + n), False, a=lambda n: n % 7),
    "breathing": lambda: shared("resp", 40, traits=False),
    "head counts": lambda: shared("staff", 90, traits=False),
    "copies": lambda: pd.concat([strangers(400, x=rng().integers(10**4, size=400))] * 3),
}


@pytest.mark.parametrize("case", NOBODY)
def test_no_person_is_claimed_where_there_is_none(case):
    assert finding(NOBODY[case]()) == (None, ())


def test_a_found_column_is_read_as_if_it_had_been_named():
    frame = visits("patient_id")
    found, named = (load_table(frame, TableOptions(target="y", group=group)) for group in (None, "patient_id"))
    assert found.key == named.key
    assert found.summary.people == 200
    assert ["several rows" in caveat for caveat in {*found.caveats} - {*named.caveats}] == [True]
    assert "'patient_id' says whose row it is" in found.summary.warnings[0]
    assert not any("--group" in warning for warning in named.summary.warnings)


def test_the_user_has_the_last_word():
    frame = visits("patient_id")
    assert finding(frame, no_group=True) == (None, ())
    assert finding(frame, drop="patient_id") == ("patient_id", ())
    assert finding(frame, keep="patient_id") == (None, ("patient_id",))


def test_a_release_is_for_people_without_being_asked():
    assert pettk.protect(visits("patient_id"), target="y", pet="anonymize:mondrian").guarantee.unit == "person"


def test_nothing_is_handed_over_while_it_is_unclear(cli, tmp_path):
    (frame := visits("x")).to_csv(source := tmp_path / "t.csv", index=False)
    words = ["protect", "--data", source, "--pet", "anonymize:mondrian", "--out", tmp_path / "out.csv"]
    status, _, error = cli(*words)
    assert (status, (tmp_path / "out.csv").exists()) == (2, False)
    assert all(part in error for part in ("'x'", "--group", "--no-group"))
    with pytest.raises(pettk.InputError, match="'x' may say whose row it is"):
        pettk.private_model(frame, target="y", pet="dp:logistic")
    assert cli(*words, "--no-group")[0] == 0


@pytest.mark.parametrize("as_text", [False, True])
def test_missing_codes_never_apply_to_the_person(read, as_text):
    frame = strangers(patient=[*range(100, 1000), *[99] * 300])
    table = read(frame.to_csv(index=False) if as_text else frame, group="patient", missing="99").table
    assert np.bincount(table.people).max() == 300


@pytest.mark.parametrize("ready", [False, True])
def test_rows_with_no_person_are_left_out_and_counted(read, ready):
    frame = pd.DataFrame({"who": ["b", "a", "b", None, "n/a"], "x": [1, 2, 3, 4, 5], "y": [0, 1, 0, 1, 0]})
    loaded = read(read(frame).table if ready else frame, group="who")
    assert (loaded.table.people.tolist(), loaded.row_numbers.tolist()) == ([1, 0, 1], [0, 1, 2])
    assert "2 rows with nobody in 'who' left out" in loaded.summary.warnings[0]


def test_an_audit_finds_people_but_not_in_sides_that_are_numbered_alike():
    numbered = strangers(200, patient_id=np.arange(200))
    assert load_audit(numbered, numbered[::-1], numbered, TableOptions()).table.people is None
    frame = visits("patient_id")
    odd = frame.patient_id % 2 == 1
    assert load_audit(frame[odd], frame[~odd], frame[odd], TableOptions()).table.person == "patient_id"


NATIONAL = """
    import re

    from pettk.api import Recognizer, hookimpl


    class Badge(Recognizer):
        name = "badge"

        def text_aside(self, name, counts):
            return "identifier" if all(re.fullmatch(r"B/.", word) for word in counts) else None

        def person(self, columns):
            return {name: True for name in columns if name == "wearer"}


    @hookimpl
    def pettk_recognizers():
        return [Badge]
"""


def test_a_plugin_adds_an_identifier_and_a_person(install):
    frame = strangers(badge=np.resize(["B/1", "B/2"], N), wearer=np.arange(N) % 15)
    assert load_table(frame, TableOptions()).summary.dropped == {}
    install("national", NATIONAL)
    assert load_table(frame, TableOptions()).summary.dropped == {"badge": "identifier", "wearer": "names the groups"}
    assert finding(frame.assign(patient_id=np.arange(N) // 3)) == (None, ("patient_id", "wearer"))


PUBLIC = {
    "pbcseq.csv": "id",
    "cdnow.txt.gz": "customer_id",
    "jester_ratings.csv.gz": "user",
    "movietweetings_ratings.csv.gz": "user",
    "online_retail_baskets.csv.gz": "customer",
    "berka/order.csv": "account_id",
    **dict.fromkeys(["adult.csv.gz", "acs_ma2019.csv.gz", "german_credit.csv", "pima.csv", "employee.csv"]),
    **dict.fromkeys(f"berka/{name}.csv" for name in ("account", "card", "client", "disp", "district", "loan")),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_tables(shared_data, name):
    separator = ";" if "berka" in name else r"\s+" if "cdnow" in name else ","
    frame = pd.read_csv(shared_data / name, sep=separator, nrows=50_000)
    assert finding(frame, max_categories=10**4) == (PUBLIC[name], ())


def test_the_tables_of_a_shop(shared_data):
    with closing(sqlite3.connect(f"file:{shared_data / 'chinook.sqlite'}?immutable=1", uri=True)) as shop:
        names = [name for (name,) in shop.execute("select name from sqlite_master where type = 'table'")]
        frames = {name: pd.read_sql(f"select * from {name}", shop).assign(x=0.5) for name in names}
    found = {name: finding(frame) for name, frame in frames.items()}
    expected = {"Invoice": ("CustomerId", ()), "InvoiceLine": (None, ("InvoiceId",))}
    assert found == dict.fromkeys(names, (None, ())) | expected

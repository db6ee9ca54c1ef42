"""Names and keys are set aside in any language, and amounts and ordinary categories are not."""

import numpy as np
import pandas as pd
import pytest
from faker import Faker

import pettk

GIVEN = "james mary john linda robert susan david karen maria carlos anna peter laura kevin sarah paul"
FAMILY = "smith jones brown davis miller wilson moore taylor garcia clark lewis walker"


def table(rows=300, **columns):
    rng = np.random.default_rng(7)
    age = rng.integers(18, 85, rows)
    outcome = np.where(rng.random(rows) < age / 120, "yes", "no")
    return pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], rows), "outcome": outcome, **columns})


def dropped(frame, **options):
    return pettk.inspect(frame, target="outcome", **options).data.dropped


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("header", ["first", "x"])
def test_names_are_set_aside_at_any_size(rows, header):
    rng = np.random.default_rng(0)
    odd = ["".join(rng.choice([*"bdkltaeiou"], 7)) for _ in range(rows // 5)]
    given = np.where(rng.random(rows) < 0.3, rng.choice(odd, rows), rng.choice(GIVEN.split(), rows))
    frame = table(rows, **{header: given, "z": rng.choice(FAMILY.upper().split(), rows)})
    assert dropped(frame) == {header: "identifier", "z": "identifier"}


@pytest.mark.parametrize("locale", ["ko_KR", "ja_JP", "zh_CN", "ru_RU", "ar_SA", "hi_IN", "el_GR", "hu_HU", "th_TH"])
def test_names_are_known_in_any_script(locale):
    (fake := Faker(locale)).seed_instance(0)
    makers = {"a": fake.first_name, "b": fake.last_name, "c": fake.name}
    frame = table(**{header: np.resize([make() for _ in range(25)], 300) for header, make in makers.items()})
    assert dropped(frame, no_group=True) == dict.fromkeys(makers, "identifier")


CATEGORIES = [
    "Leeds York Bath Bristol Oxford Derby Exeter Norwich Durham Ely Lincoln",
    "White Black Asian Other",
    "January February March April May June July August September October November December",
    "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
    "Mon Tue Wed Thu Fri Sat Sun",
    "asthma gout influenza migraine anaemia diabetes angina eczema",
    "red green blue black white brown grey silver gold orange",
    "France Spain Italy Germany India China Japan Brazil Chile Kenya Mali Peru",
    "Ford Toyota Honda Audi Kia Fiat Opel Volvo Tesla Mazda",
    "apple pear plum cherry lemon mango melon peach banana grape",
    "spring summer autumn winter",
    "baker cook nurse driver farmer teacher clerk manager engineer miner",
    "bronze silver gold",
    "서울 부산 대구 인천 광주 대전 울산 세종 경기 강원 제주",
    "월 화 수 목 금 토 일",
    "北京 上海 天津 重庆 河北 山西 江苏 浙江 安徽 福建",
    "東京 大阪 京都 北海道 福岡 愛知 沖縄 広島 千葉 山口",
    "Москва Казань Самара Омск Пермь Уфа Тула Тверь",
]


@pytest.mark.parametrize("values", CATEGORIES, ids=lambda values: values.split()[0])
def test_ordinary_categories_are_data(values):
    assert dropped(table(x=np.resize(values.split(), 300))) == {}


def test_labels_that_start_with_the_same_name_are_data():
    labels = ["male single", "male married", "male divorced", "female"]
    assert dropped(table(x=np.resize(labels, 300))) == {}


def test_towns_that_are_named_like_people_are_data():
    assert dropped(table(town=np.resize(["Austin", "Charlotte", "Florence", "Lincoln", "Victoria"], 300))) == {}


def numbers(rows):
    rng, age = np.random.default_rng(rows), table(rows).age
    keys = {
        "even": rng.choice(900_000, rows, replace=False) + 1000,
        "of two lengths": rng.integers(2_000_000, 48_000_000, rows),
        "with gaps": rng.choice(3 * rows, rows, replace=False),
        "in blocks": rng.permutation(np.r_[np.arange(rows // 2) + 190_000, np.arange(rows // 2) + 730_000]),
        "with a stray": np.r_[rng.choice(900_000, rows - 1, replace=False), 10**12],
    }
    amounts = {
        "skewed": rng.lognormal(13, 0.5, rows),
        "bell": rng.normal(500_000, 90_000, rows),
        "round": rng.choice(90_000, rows, replace=False) * 100,
        "related": rng.integers(900_000, size=rows) + age * 9000,
        "huge": 10 ** rng.uniform(3, 18.5, rows),
    }
    return keys, {name: values.astype(np.int64) for name, values in amounts.items()}


@pytest.mark.parametrize("rows", [200, 1000, 20_000])
def test_keys_are_told_from_amounts(rows):
    keys, amounts = numbers(rows)
    found = {name: "값" in dropped(table(rows, 값=values)) for name, values in (keys | amounts).items()}
    assert found == dict.fromkeys(keys, True) | dict.fromkeys(amounts, False)


@pytest.mark.parametrize("header", ["income", "Jahresgehalt", "importe", "연소득", "сумма"])
def test_a_header_can_vouch_for_an_even_amount(header):
    assert dropped(table(1000, **{header: numbers(1000)[0]["even"]})) == {}


def test_serial_dates_are_data():
    assert dropped(table(90, seen=np.random.default_rng(0).permutation(700)[:90] + 44_927)) == {}


def test_a_key_can_be_kept():
    assert dropped(table(1000, x=numbers(1000)[0]["even"]), keep="x") == {}


def test_a_second_number_of_each_person_is_a_key():
    frame = table(900, who=np.arange(900) // 3, x=numbers(300)[0]["even"].repeat(3))
    assert dropped(frame, group="who")["x"] == "identifier"


def test_large_amounts_are_numbers(tmp_path):
    (frame := table(sent=numbers(300)[1]["huge"] | 1)).to_csv(tmp_path / "t.csv", index=False)
    for source in (frame, tmp_path / "t.csv"):
        assert pettk.inspect(source, target="outcome").data.columns["sent"] == "numeric"


@pytest.mark.parametrize("odd", ["ask kim@example.org", "07700 900123", "Dr Anna Berg", "my sister was here in May"])
@pytest.mark.parametrize("header", ["Follow up?", "notes"])
def test_a_few_odd_cells_neither_set_a_column_aside_nor_get_out(header, odd):
    frame = table(**{header: [f"{odd}{'.' * i}" for i in range(4)] + ["no", "yes"] * 148})
    made = pettk.protect(frame, quasi_identifiers="age", pet="anonymize:mondrian").to_frame()
    assert set(made[header].dropna()) == {"no", "yes"}


def test_copies_are_mentioned_only_where_they_could_mislead():
    def warned(frame, **options):
        return any("repeat an earlier" in warning for warning in pettk.inspect(frame, **options).data.warnings)

    copied = pd.concat([table(x=np.random.default_rng(0).random(300), who=np.arange(300))] * 2)
    assert warned(copied.drop(columns="who"))
    assert not warned(copied, group="who")
    assert not warned(table(2000))

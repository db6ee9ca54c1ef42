"""Survey exports, whose header takes two or three rows."""

import csv
import io

import openpyxl
import pytest

QUESTIONS = ["Respondent ID", "How old are you?", "Which do you use?", "", "Rate us", "", "Would you return?", "Why?"]
UNDER = ["", "Open-Ended Response", "Bus", "Train", "Speed", "Price", "Response", "Open-Ended Response"]
NAMES = (
    "How old are you?",
    *("Which do you use? - Bus", "Which do you use? - Train", "Rate us - Speed", "Rate us - Price"),
)
ANSWERS = [
    [
        11400000000 + 37 * i,
        20 + i * i % 41,
        "Bus" * (i % 2),
        "Train" * (i % 3 == 1),
        1 + i % 5,
        1 + i % 4,
        ["No", "Yes"][i % 3 > 0],
        "",
    ]
    for i in range(40)
]


def saved(rows, name):
    if name.endswith(".csv"):
        csv.writer(text := io.StringIO()).writerows(rows)
        return text.getvalue()
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.create_sheet("about").append(["made by", "a survey tool"])
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("title", [[], [["Spring survey"], []]])
def test_a_question_can_be_the_target(read, assert_same, name, title):
    target = "Would you return?"
    loaded = read(saved([*title, QUESTIONS, UNDER, *ANSWERS], name), name, target=target)
    flat = [["Respondent ID", *NAMES, target, "Why?"], *ANSWERS]
    assert_same(loaded.table, read(saved(flat, "t.csv"), target=target).table)
    assert (loaded.table.names, len(loaded.table)) == (NAMES, 40)
    assert "survey export" in str(loaded.summary.warnings)


@pytest.mark.parametrize(
    ("columns", "names"), [([0, 1, 6], ("How old are you?", "Would you return?")), ([0, 2, 3, 4, 5], NAMES[1:])]
)
def test_with_only_plain_questions_or_only_spanning_ones(read, columns, names):
    rows = [[row[j] for j in columns] for row in (QUESTIONS, UNDER, *ANSWERS)]
    table = read(saved(rows, "t.csv"), target=None).table
    assert (table.names, len(table)) == (names, 40)


def test_the_second_row_is_the_header_where_the_user_says_so(read):
    text = saved([QUESTIONS, UNDER, *ANSWERS], "t.csv")
    assert "Speed" in read(text, target="Response").table.names
    assert "Speed" in read(text, target=None, header=2).table.names


@pytest.mark.parametrize(
    "text",
    [
        "arm,y\n" + "a,Response\nb,No response\n" * 10,
        "age,y\n50,Response\n" + "61,None\n" * 19,
        "arm,y\na,Response\n" + "b,None\n" * 19,
        "x,,y\n,a,u\n" + "b,c,v\n" * 19,
    ],
)
def test_a_first_row_of_data_is_not_taken_for_one(read, text):
    assert len(read(text).table) == 20


@pytest.mark.parametrize(("target", "other"), [("Q2", "Q1"), ("Would you return?", "Your age")])
def test_qualtrics(read, target, other):
    header = [["Q1", "Q2"], ["Your age", "Would you return?"], ['{"ImportId":"QID1_TEXT"}', '{"ImportId":"QID2"}']]
    table = read(saved([*header, *([row[1], row[6]] for row in ANSWERS)], "t.csv"), target=target).table
    assert (table.names, table.classes, len(table)) == ((other,), ("No", "Yes"), 40)

import html
import json
import re
import shlex
import warnings
from dataclasses import replace

import pytest
from matplotlib.figure import Figure

import pettk
from pettk.cli import build_parser
from pettk.report.results import Results
from pettk.testing.tables import example_table
from pettk_plugins.reports.html.frontier import points
from pettk_plugins.reports.html.page import render


def text_of(page):
    inline = re.sub(r"</?(span|bdi)[^>]*>", "", page)
    return html.unescape(" ".join(re.sub(r"<style.*?</style>|<[^>]+>", " ", inline, flags=re.DOTALL).split()))


def test_sections_come_in_order_and_nothing_is_fetched(made_up):
    page = render(made_up())
    order = ["recommendation", "cells", "frontier", "attacks", "groups", "likeness", "details", "record", "terms"]
    assert re.findall(r'<section id="(\w+)"', page) == order
    assert "//" not in re.sub(r"<script>.*</script>", "", page, flags=re.DOTALL)
    assert "A DP CLAIM IS DISPROVED. The attacks learnt more than the stated ε allows from liar" in text_of(page)
    assert "TESTED ON RELEASED" not in page
    assert "Declare them in a schema" in page
    assert page == render(made_up())


def test_dollars_and_other_scripts_reach_the_charts_as_written(made_up):
    name = r"_$\bad{$ 城市 आय"
    with warnings.catch_warnings(action="error", category=UserWarning):
        charts = re.findall(r"<svg.*?</svg>", render(made_up(name)), flags=re.DOTALL)
    assert [name[:9] in chart for chart in charts[:2]] == [True] * 2


def test_no_attack_is_unknown_risk_and_released_tests_are_flagged(made_up):
    def unattacked(cell):
        nothing = dict.fromkeys(("risk", "model_risk", "model_exposure", "dp_check"))
        return replace(cell, attacks={}, roc={}, tested_on="released", **nothing)

    text = text_of(render(made_up(change=unattacked, test_on="released")))
    for words in ("No choice qualifies", "unknown, not low", "No membership attack ran", "TESTED ON RELEASED DATA"):
        assert words in text
    assert "Run again without --test-on released" in text


def test_a_run_in_which_every_cell_failed(made_up):
    def failed(cell):
        return type(cell)(pet=cell.pet, pet_params={}, model="m", model_params={}, status="failed", reason="no memory")

    text = text_of(render(made_up(change=failed)))
    assert "No choice was measured" in text
    assert text.count("Failed: no memory") >= 8


def test_hundreds_of_cells_are_all_listed_and_what_is_not_drawn_is_said(made_up):
    page = render(made_up(families=75))
    assert page.count("<details") == 304
    assert "51 more series are not drawn" in page


def test_a_notebook_shows_an_escaped_table_and_plots_the_frontier(made_up):
    results = made_up("<b>$x^{$")
    shown = results._repr_html_()
    assert shown.count("<tr>") == len(results.cells) + 1
    assert "<b>$x" not in shown
    ax = Figure().add_subplot()
    assert results.plot_frontier(ax) is ax
    ax.figure.draw_without_rendering()
    lines = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    cells = [results.cells[index] for index in results.recommendation.frontier]
    assert lines["frontier"] == [[cell.risk.value, cell.utility["balanced-accuracy"].value] for cell in cells]
    assert lines["recommended"] == [pytest.approx([0.045, 0.64])]


def test_the_command_rebuilds_the_same_page(made_up, cli, tmp_path):
    made_up().save(tmp_path)
    status, out, _ = cli("report", tmp_path / "results.json", "--out", tmp_path / "new" / "again.html")
    assert (status, out) == (0, "")
    assert (tmp_path / "new" / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("change", "out", "words"),
    [
        ({}, "results.json", "would overwrite the results"),
        ({}, ".", "it is a folder"),
        ({}, "results.json/report.html", "cannot write"),
        ({"format": 2}, "report.html", "upgrade pettk"),
        ({"cells": []}, "report.html", "names cell 3, and there are 0 cells"),
        ({"data": 1}, "report.html", "not a pettk results file: data"),
    ],
)
def test_the_command_refuses_bad_input_in_one_line(made_up, cli, tmp_path, change, out, words):
    source = tmp_path / "results.json"
    source.write_text(json.dumps(made_up().to_dict() | change))
    status, _, error = cli("report", source, "--out", tmp_path / out)
    assert (status, error.count("\n")) == (2, 1)
    assert words in error
    assert list(tmp_path.iterdir()) == [source]


def test_a_file_with_only_the_required_fields_gives_a_report(tmp_path):
    cell = {"pet": "p", "pet_params": {"epsilon": 1.0}, "model": "m", "model_params": {}, "status": "ok"}
    cell["utility"] = {"accuracy": {"value": 0.66, "low": 0.63, "high": 0.69}}
    cell["risk"] = {"value": 0.02, "low": 0.0, "high": 0.05, "attack": "unheard-of"}
    cell["attacks"] = {"unheard-of": {}}
    data = {"rows": 3, "target": "y", "classes": {"0": 2, "1": 1}, "columns": {"x": "numeric"}}
    stored = {"format": 1, "data": data, "cells": [cell], "recommendation": {"cell": 0, "reason": "Because."}}
    (tmp_path / "results.json").write_text(json.dumps(stored))
    assert "(accuracy) is 0.660 (0.630 to 0.690)" in text_of(render(Results.load(tmp_path / "results.json")))


def test_the_first_page_says_what_a_signer_needs(made_up):
    page = render(made_up())
    first = text_of(page[: page.index("<nav")])
    for words in (
        "2031-01-31",
        "Its average share of each class found (balanced-accuracy) is 0.640 (0.610 to 0.670)",
        "against 0.800 for the best unprotected model, a random forest (forest)",
        "Not measured Whether the model reveals a person's hidden value",
        "52 times in 100, and at worst 54; a coin gets 50",
        "Differential privacy (ε=10)",
        "of 0.570 is too far from 0.640, the best within the limits, for a tie",
        "is ruled out: the attacks disprove its DP claim",
        "Warnings about the data",
        "import pettk model = pettk.private_model(",
        "model.save(",
    ):
        assert words in first
    assert all(
        term in text_of(page) for term in ("Singling out", "Linkability", "Inference", "δ (delta)", "risk limit")
    )


def test_a_shared_table_is_never_shown_with_its_models_risk(cli, tmp_path):
    options = {"pets": "anonymize:mondrian k=5", "models": "logistic", "share": "table", "repeats": 2, "jobs": 1}
    results = pettk.evaluate(example_table(300), **options, max_risk=0.01)
    real = results.cells[0]
    assert real.model_risk.value < 0.3 < 0.95 < real.risk.value == real.table_risk.value
    assert f"model {real.model_risk.value:.3f}" not in text_of(render(results))
    # Nothing qualifies, and the next step is a command that runs.
    words = shlex.split(results.recommendation.next_command)
    assert words[:2] == ["pettk", "search"]
    assert build_parser().parse_args(words[1:]).max_risk == "0.01"

    # The first release stored the model's risk for the real rows.
    old = replace(real, risk=real.model_risk, table_risk=None, table_exposure=None)
    stored = replace(results, cells=(old, results.cells[1]), run=replace(results.run, date=None))
    assert list(points(stored)) == [1]
    stored.save(tmp_path)
    assert "may be far too low" in cli("report", tmp_path / "results.json", "--out", tmp_path / "r.html")[2]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.index("may be far too low") < page.index('id="recommendation"')


def test_pooled_counts_are_the_tables_own_and_none_is_of_a_few():
    table = example_table(300)
    found = pettk.evaluate(
        table, pets="anonymize:mondrian", models="majority", attacks=[], metrics="accuracy", repeats=1, jobs=1
    )
    real, released = found.data.pooled, found.cells[1].pooled
    assert min(count for counts in real.counts.values() for count in counts.values()) >= 20
    assert real.counts["smoker"] == {"no": (table.values[:, 4] == 0).sum(), "yes": (table.values[:, 4] == 1).sum()}
    assert sum(released.counts["age"].values()) == 150
    assert real.dependence["outcome"]["score"] > 0.4 > 0.15 > real.dependence["age"]["smoker"]

"""What the page to sign and the terminal say of the choice."""

import html
import re
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import pettk
from pettk.api import installed
from pettk.report.results import Results
from pettk.results.recommendation import recommend
from pettk_plugins.reports.html.page import render
from pettk_plugins.reports.terminal.answer import print_answer
from pettk_plugins.reports.verdicts import verdict


def text_of(page):
    page = re.sub(r"</?(span|bdi|code)[^>]*>", "", re.sub(r"<(style|script|svg).*?</\1>", "", page, flags=re.DOTALL))
    return html.unescape(" ".join(re.sub(r"<[^>]+>", " ", page).split()))


def to_sign(page):
    return text_of(page[: page.index("<nav")])


@pytest.fixture(scope="module")
def panel_page(kinds):
    return render(kinds["panel"])


@pytest.fixture
def printed(capsys):
    def show(results):
        print_answer(Console(width=100, markup=False, highlight=False), results)
        return capsys.readouterr().out

    return show


def test_page_and_terminal_name_the_tie_the_best_baseline_the_table_and_what_is_rough(kinds, panel_page, printed):
    out = printed(kinds["panel"])
    assert len(out.splitlines()) <= 45
    for said in (to_sign(panel_page), " ".join(out.split())):
        for words in (
            "The method is private logistic regression (dp:logistic epsilon=10)",
            "against 0.830 for the best unprotected model, logistic regression (logistic)",
            "Choices within 0.01 of the best",
            "of 0.800 is near the winner's 0.796, but its guarantee is weaker (ε=20 against ε=10)",
            "shown to qualify comes from synthesis by decision trees (synthetic:cart smoothing=5)",
            "Only two rounds were spent on 4 of the 11 choices (†)",
            "--no-screening or --pet measures them in full",
            "1 of the 11 choices (‡), but not of this one, come from a sample of 400 rows",
        ):
            assert words in said
        assert said.count("its own ε=10 stands here as ε=20") == 1
    assert "but its risk is higher (0.100 against 0.020)" in to_sign(panel_page)


def test_the_terminal_says_over_the_limit_only_where_that_is_shown(kinds, printed):
    panel = kinds["panel"]
    for low, said in ((0.16, "over the limit"), (0.1, "may be too risky")):
        risk = replace(panel.cells[5].risk, value=0.17, low=low, high=0.2)
        cells = (panel.cells[0], replace(panel.cells[5], risk=risk, model_risk=risk))
        results = replace(panel, cells=cells, recommendation=recommend(cells, panel.data, panel.run))
        assert said in next(line for line in printed(results).splitlines() if line.startswith("1 "))


def test_a_screened_risk_is_never_shown_as_a_figure(kinds, panel_page, printed):
    results = kinds["panel"]
    rows = [text_of(row) for row in re.findall(r"<tr.*?</tr>", panel_page, flags=re.DOTALL)]
    for lines in (rows, printed(results).splitlines()):
        rough = {line.split()[0]: line for line in lines if "†" in line and line[0].isdigit()}
        assert "at least 0.05" in rough["3"]
        assert "unknown" in rough["4"]
        assert not any(re.search(r"0\.056|0\.000|1\.00", line) for line in rough.values())
    frame = results.to_frame()
    assert frame["risk"].isna().tolist() == frame["screened"].tolist() == [cell.screened for cell in results.cells]
    assert frame.loc[3, ["risk_low", "risk_high", "epsilon", "guarantee"]].tolist() == [0.056, 1, 1, "DP ε=1"]
    assert (frame.loc[5, "tie_break"], frame.loc[6, "sample"], frame.loc[9, "rules"]) == ("epsilon", 400, "risk tpr")


def test_a_table_that_wins_is_not_set_against_its_twin(kinds, printed):
    panel = kinds["panel"]
    cells = (*panel.cells[:2], *panel.cells[7:])
    results = replace(panel, cells=cells, recommendation=recommend(cells, panel.data, panel.run))
    assert results.recommendation.ties == (3,)
    others = " ".join(printed(results).partition("Others")[2].partition("Rough")[0].split())
    assert others.startswith("Blurring similar rows into ranges (anonymize:mondrian k=5 with forest) is ruled out")


def test_results_without_a_margin_keep_their_meaning_of_a_tie(kinds):
    panel = kinds["panel"]
    old = replace(panel, recommendation=replace(panel.recommendation, margin=None, tie_breaks=(), rules=(), table=None))
    assert "within chance of the winner's 0.796" in verdict(old, 5).why
    assert "clearly worse than the winner's 0.796" in verdict(old, 6).why


def test_a_search_gives_its_nearest_losers_a_rule_and_a_figure(kinds):
    said = to_sign(render(kinds["search"]))
    assert "ranked by safety, among those that keep 90% of the" in said
    assert "The goal was 0.720" in said
    assert "(dp:sgd epsilon=0.5 with forest) is ruled out: it may keep only 80%" in said
    assert "is passed over: it keeps the goal and is within the limits, but its risk is higher (0.110 against" in said


def test_a_table_of_two_rounds_is_named_as_promising_and_never_as_safe(kinds):
    panel = kinds["panel"]
    cells = [cell.as_screened() if cell.publishes else cell for cell in panel.cells]
    rough = replace(panel, cells=tuple(cells), recommendation=recommend(cells, panel.data, panel.run))
    said = to_sign(render(rough))
    assert "The most promising table comes from synthesis by decision trees (synthetic:cart smoothing=5)" in said
    assert "two rounds cannot show that it is safe" in said


@pytest.mark.parametrize("kind", ["pets", "models"])
def test_every_built_in_has_plain_words(kind):
    own = [one for one in installed(kind) if one.__module__.startswith("pettk_plugins") and one.name != "none"]
    assert [one.name for one in own if not one.title] == []


def test_every_metric_that_can_be_weak_says_so_in_a_sentence():
    for metric in installed("metrics"):
        if getattr(metric, "weak", None) is not None and metric.__module__.startswith("pettk_plugins"):
            assert metric.title
            assert "27" in metric.finding.format(0.27, 0.23)


def test_an_audit_names_the_audited_file_and_says_not_to_release_copies(cli, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(600, 4)).round(3), columns=list("abcd"))
    rows["b"] += rows["a"]
    parts = {"train": rows[:200], "holdout": rows[200:400], "release": pd.concat([rows[:41], rows[400:]])}
    for name, part in parts.items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    files = [word for name in parts for word in (f"--{name}", tmp_path / f"{name}.csv")]
    out = cli("audit", *files, "--out", tmp_path / "audit")[1]
    page = (tmp_path / "audit" / "report.html").read_text(encoding="utf-8")
    digest = sha256((tmp_path / "release.csv").read_bytes()).hexdigest()
    run = Results.load(tmp_path / "audit" / "results.json").run
    assert (run.audited, run.audited_sha256) == ("release.csv", digest)
    assert "Privacy audit of release.csv" in to_sign(page)
    for said in (to_sign(page), " ".join(out.split())):
        assert "Do not release " in said
        assert "release yet" not in said
        assert digest in said
        assert "matches 41 of the rows that it was made from, where chance explains 0" in said
    assert not re.findall(r"(?i)\b(?:rounds?|choices?|closest)\b", text_of(page).partition("The attacks that ran")[0])

    # A risk that is only not shown to be low is no finding of a leak.
    unsure = pettk.audit(rows[:40], rows[200:240], rows[400:], attacks="nearest-record").results
    assert (unsure.run.audited, verdict(unsure, 1).word) == (None, "Do not release yet")

"""The docs are run, not only read."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pettk.cli import build_parser

ROOT = Path(__file__).parents[1]


def test_the_reference_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `python docs/generate.py`"


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"
        assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text(encoding="utf-8")


def python(*words, site, cwd):
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-m", *map(str, words)], env=environment, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_and_the_example_install_conform_and_run(tmp_path):
    pytest.importorskip("hatchling", reason="building the plugins without a download needs hatchling")
    (tutorial := tmp_path / "tutorial").mkdir()
    text = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"[Ww]rite `([\w./]+)`\..*?```\w+\n(.*?)```", text, flags=re.DOTALL):
        (tutorial / name).parent.mkdir(exist_ok=True)
        (tutorial / name).write_text(content, encoding="utf-8")
    where = {"site": tmp_path / "site", "cwd": tmp_path}
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--target", where["site"]]
    python("pip", "install", *offline, tutorial, ROOT / "plugins/example", **where)
    tests = [tutorial / "test_rounding.py", ROOT / "plugins/example/tests"]
    assert "4 passed" in python("pytest", "--import-mode=importlib", "-p", "no:cacheprovider", *tests, **where)
    words = "--pet rounding --pet input:sech --metric brier --model naive-bayes --attack none --jobs 1 --format json"
    words += " --step significant digits=1"
    cells = json.loads(python("pettk", "evaluate", *words.split(), **where))["cells"]
    assert [cell["pet"] for cell in cells if "brier" in cell["utility"]] == ["none", "rounding", "input:sech"]
    assert ["significant digits=1" in cell["steps"] for cell in cells] == [False, True, True]
    words = "--data breast-cancer --pet synthetic:cart --step significant digits=1 --out out.csv"
    python("pettk", "protect", *words.split(), **where)
    numbers = re.findall(r"[\d.]+", (tmp_path / "out.csv").read_text().partition("\n")[2])
    assert {len(number.replace(".", "").strip("0")) for number in numbers} <= {0, 1}


def test_the_python_example_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), flags=re.DOTALL)
    names = {}
    exec(code, names)
    assert [cell.status for cell in names["results"].cells] == ["ok"] * 8
    assert "KNeighborsClassifier" in set(names["results"].to_frame()["model"])


def test_the_stewards_page_runs_from_the_raw_file_to_the_record(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, patient = np.random.default_rng(0), np.arange(1200) // 2
    age = rng.integers(18, 90, 600)[patient]
    admitted = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, 1200), "D")
    columns = {
        "patient": [f"P{number:05}" for number in patient],
        "name": [f"Person {number}" for number in patient],
        "age": age,
        "sex": rng.choice(["f", "m"], 600)[patient],
        "ward": rng.choice(["east", "north", "west"], 1200),
        "admitted": admitted,
        "discharged": admitted + pd.to_timedelta(rng.integers(0, 12, 1200), "D"),
        "outcome": np.where(rng.random(1200) < age / 100, "yes", "no"),
    }
    pd.DataFrame(columns).to_csv("visits.csv", index=False)
    page = (ROOT / "docs/protect.md").read_text(encoding="utf-8")
    for language, text in re.findall(r"```(sh|toml)\n(.*?)```", page, flags=re.DOTALL):
        if language == "toml":
            Path("visits.toml").write_text(text)
        else:
            assert cli(*shlex.split(text)[1:])[0] == 0, text
    guarantee = json.loads(Path("release.csv.json").read_text(encoding="utf-8"))["guarantee"]
    assert (guarantee["epsilon"], guarantee["unit"]) == (3, "person")
    assert not {*guarantee["caveats"]} - {"row-count-public"}
    released = pd.read_csv("release.csv")
    assert (list(released.columns), (released.discharged >= released.admitted).all()) == (list(columns)[2:], True)
    (entry,) = json.loads(Path("record.json").read_text(encoding="utf-8"))["entries"]
    assert (entry["total"]["epsilon"], entry["total"]["unit"], entry["risk"]["high"] < 0.3) == (6, "person", True)


def test_every_command_in_the_manual_is_one_that_pettk_takes():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        blocks = re.findall(r"```(\w*)\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for block in (text for language, text in blocks if language in {"", "sh", "console"}):
            for line in re.findall(r"(?m)^ *(?:\$ )?pettk (.*)", block.replace("\\\n", " ")):
                build_parser().parse_args(shlex.split(line, comments=True))

import json
import subprocess
import sys
from pathlib import Path

from pettk.report.results import Results

# Written by pettk 0.1.0 for a made-up table. Users hold files like it, so it is never edited or made again.
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "results-format-1.json"


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def test_format_1_loads_whole():
    stored = dict(leaves(json.loads(FORMAT_1.read_bytes())))
    loaded = dict(leaves(json.loads(Results.load(FORMAT_1).to_json())))
    assert len(stored) > 500
    assert {path: loaded.get(path, "lost") for path in stored} == stored


def test_format_1_gives_all_three_files(tmp_path):
    results = Results.load(FORMAT_1)
    results.save(tmp_path)
    assert Results.load(tmp_path / "results.json") == results
    assert len((tmp_path / "results.csv").read_text(encoding="utf-8").splitlines()) == len(results.cells) + 1
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert results.recommendation.reason in page
    assert "Most exposed rows" in page


def test_reading_results_loads_no_heavy_library():
    heavy = "{'pandas', 'matplotlib', 'scipy', 'jinja2'}"
    code = f"import sys, pettk.results.records, pettk.results.recommendation; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"

import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "plugins/example/src/pettk_example/__init__.py"
QUICK = ["--attack", "none", "--repeats", 2, "--format", "json"]


def names(cli, kind):
    status, out, err = cli("list", kind, "--format", "json")
    assert status == 0
    return {component["name"] for component in json.loads(out)[kind]}, err


def test_a_strangers_mechanism_and_metric_work_with_no_change_to_the_core(install, cli):
    install("stranger", EXAMPLE.read_text())
    assert {"input:sech", "gradient:sech"} <= names(cli, "pets")[0]
    status, out, _ = cli(
        "evaluate", "--pet", "input:sech", "epsilon=1,5000", "--model", "naive-bayes", "--metric", "brier", *QUICK
    )
    baseline, noisy, nearly_clean = (cell["utility"]["brier"]["value"] for cell in json.loads(out)["cells"])
    assert status == 0
    assert noisy > 2 * max(baseline, nearly_clean)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise RuntimeError('no licence')", "RuntimeError: no licence"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("from pettk.api import *\n@hookimpl\ndef pettk_models(): return [int]", "subclasses of Model"),
        ("from pettk.api import *\n@hookimpl\ndef pettk_modles(): return []", "pettk_modles"),
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_still_run(install, cli, source, cause):
    install("broken", source)
    status, out, err = cli("evaluate", "--pet", "none", "--model", "majority", "--jobs", 1, *QUICK)
    assert (status, json.loads(out)["cells"][0]["status"]) == (0, "ok")
    assert "plugin 'broken'" in err
    assert cause in err


def test_a_name_taken_twice_names_both_packages(install, cli):
    install(
        "rival", "from pettk.api import *\nclass M(Model): name = 'logistic'\n@hookimpl\ndef pettk_models(): return [M]"
    )
    status, _, err = cli("evaluate", "--model", "logistic")
    assert status == 2
    assert "error: the model 'logistic' is defined by both 'pettk' and 'rival'" in err


def test_listing_imports_no_heavy_library():
    code = (
        "import sys; from pettk.cli import main; main(['list']); main(['describe', 'synthetic:ctgan']);"
        "sys.exit(' '.join({'torch', 'pandas', 'sklearn', 'scipy', 'matplotlib', 'sdv'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "synthetic:actgan" in done.stdout


REQUIRING = """
    from dataclasses import dataclass
    from pettk.api import *

    @dataclass(frozen=True, kw_only=True)
    class Aimed(Attack):
        name = "aimed"
        default = {default}
        column: {hint}

    @hookimpl
    def pettk_attacks():
        return [Aimed]
"""


def test_an_attack_with_a_required_parameter_is_listed_and_described(install, cli):
    install("aimed", REQUIRING.format(default=False, hint="str"))
    assert "aimed" in names(cli, "attacks")[0]
    assert "(required)" in cli("describe", "aimed")[1]


@pytest.mark.parametrize(("default", "hint"), [(True, "str"), (False, "'NeverImported'")])
def test_a_component_that_would_break_every_listing_or_default_run_is_named(install, cli, default, hint):
    install("aimed", REQUIRING.format(default=default, hint=hint))
    found, warning = names(cli, "attacks")
    assert "lira" in found
    assert "plugin 'aimed'" in warning
    assert cli("evaluate", "--pet", "none", "--dry-run")[0] == 0

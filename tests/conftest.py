import importlib
import os
import random
import sys
import textwrap
from pathlib import Path

# Set before numpy or torch loads: tests run side by side, and results must not depend on the number of threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

settings.register_profile(
    "pettk", derandomize=True, deadline=None, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("pettk")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(autouse=True, scope="session")
def _private_environment(tmp_path_factory):
    os.environ["PETTK_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("PETTK_DATA", None)


@pytest.fixture(autouse=True)
def _seeded_keys(monkeypatch):
    """What is handed over takes its keys from the operating system. Here each test gets the same run of keys."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public tables are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: cli("list", "pets") gives (status, stdout, stderr)."""
    from pettk.cli import main

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a module with this source an installed plugin, for this process and those that it starts."""
    from pettk.components.registry import registry

    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("PETTK_CACHE", str(tmp_path / "cache"))
    names = []

    def install(name, source):
        (folder / f"{name}.py").write_text(textwrap.dedent(source))
        about = folder / f"{name}-1.0.dist-info"
        about.mkdir(exist_ok=True)
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (about / "entry_points.txt").write_text(f"[pettk]\n{name} = {name}\n")
        names.append(name)
        forget()

    def forget():
        from pettk.run.cache.versions import source_hash

        for name in names:
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        registry.cache_clear()
        source_hash.cache_clear()

    yield install
    monkeypatch.undo()
    forget()

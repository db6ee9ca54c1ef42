"""A command that is told to end cleans up as it does after Ctrl-C."""

import os
import signal
from pathlib import Path

import pytest

import pettk

pytestmark = pytest.mark.skipif(os.name != "posix", reason="only POSIX delivers these signals to a handler")


def send(name):
    number = getattr(signal, name)
    assert signal.getsignal(number) != signal.SIG_DFL, "this signal would end the process at once"
    signal.raise_signal(number)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_no_hidden_release_is_left_even_if_the_signal_comes_twice(cli, tmp_path, monkeypatch, name):
    (tmp_path / "in.csv").write_text("x,y\n" + "".join(f"{row % 9},{'ab'[row % 2]}\n" for row in range(200)))
    (folder := tmp_path / "out").mkdir()
    seen, before = [], signal.signal(getattr(signal, name), signal.SIG_DFL)

    def signalled(honest):
        def method(path, *arguments, **options):
            if path.parent == folder:
                seen.extend(folder.iterdir())
                send(name)
            return honest(path, *arguments, **options)

        return method

    monkeypatch.setattr(Path, "replace", signalled(Path.replace))
    monkeypatch.setattr(Path, "unlink", signalled(Path.unlink))
    words = ["--data", tmp_path / "in.csv", "--target", "y", "--pet", "anonymize:mondrian", "--out", folder / "a.csv"]
    status = cli("protect", *words)[0]
    assert signal.signal(getattr(signal, name), before) == signal.SIG_DFL
    assert any(path.name.startswith(".") for path in seen)
    assert (status, list(folder.iterdir())) == (130, [])


@pytest.mark.parametrize("command", ["evaluate", "search"])
def test_a_run_writes_what_has_finished(cli, tmp_path, monkeypatch, command):
    def started(_, task):
        if any(component.name == "input:laplace" for component in task.components):
            send("SIGTERM")

    monkeypatch.setattr("pettk.run.progress.ProgressBar.started", started)
    words = ["--pet", "input:laplace", "--model", "naive-bayes", "--attack", "loss", "--repeats", 4, "--jobs", 1]
    assert cli(command, *words, "--no-cache", "--out", tmp_path)[0] == 130
    results = pettk.Results.load(tmp_path / "results.json")
    assert (results.run.stopped, results.cells[0].status) == ("interrupted", "ok")

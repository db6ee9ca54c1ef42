import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from pettk.api import compiled


@compiled(reads="float32[:,:] float64", writes="float64[:]")
def scaled_sums(values, scale, sums):
    for i in range(len(values)):
        for j in range(values.shape[1]):
            sums[i] += scale * values[i, j]
    return len(values)


@pytest.mark.parametrize("change", [np.asarray, np.asfortranarray, np.float32, lambda a: np.broadcast_to(a, a.shape)])
def test_what_is_read_may_have_any_type_and_layout(change):
    sums = np.zeros(2)
    assert scaled_sums(change(np.arange(6).reshape(2, 3)), 2, sums) == 2
    assert sums.tolist() == [6, 24]


@pytest.mark.parametrize("sums", [np.zeros(2, np.float32), np.zeros(4)[::2]])
def test_an_output_is_refused_rather_than_copied(sums):
    with pytest.raises(TypeError):
        scaled_sums(np.ones((2, 3)), 1, sums)


def test_it_runs_where_no_folder_can_hold_the_code(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()
    (script := tmp_path / "script.py").write_text(
        "from pettk.api import compiled\n@compiled(reads='int64')\ndef twice(n): return 2 * n\nprint(twice(21))"
    )
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    done = subprocess.run([sys.executable, script], env=os.environ | folders, capture_output=True, text=True)
    assert done.stdout == "42\n", done.stderr


def test_numba_still_takes_the_private_option_that_switches_its_runtime_off():
    """`_nrt` in `compiled` is not public. Without the runtime no array can be made, so this must not compile."""

    @compiled(reads="int64")
    def makes_an_array(size):
        return np.zeros(size).sum()

    with pytest.raises(numba.TypingError, match="zeros"):
        makes_an_array(3)

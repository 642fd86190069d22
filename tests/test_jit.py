"""The cache of compiled loops, across processes."""

import os
import subprocess
import sys

import numba

import tillwatch.jit  # noqa: F401  # listens to every compilation

SCRIPT = """
import numpy as np
from tillwatch.hashing import combine
print(combine(np.arange(3), np.arange(3)))
"""


def run(cache):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    return done.stdout, "Compiling" in done.stderr


def test_a_loop_is_compiled_once_and_again_if_its_cache_is_cut_short(tmp_path):
    result, was_announced = run(tmp_path)
    assert was_announced
    assert run(tmp_path) == (result, False)
    for pattern in ("*.nbc", "*.nbi"):
        [file] = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
        assert run(tmp_path) == (result, True)
    assert run(tmp_path) == (result, False)


def test_a_users_own_loop_that_has_no_module_still_compiles():
    names = {}
    exec("def twice(x): return 2 * x", names)
    assert numba.njit(names["twice"])(4) == 8

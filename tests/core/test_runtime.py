import os
import subprocess
import sys
from pathlib import Path

import gxstats as gx


def run_script(script, **environment):
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | environment
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def test_import_and_help_load_no_slow_dependency():
    script = """
import sys, gxstats
from gxstats.cli.main import main
main(["--help"], standalone_mode=False)
print(sorted({"numpy", "pandas", "scipy", "matplotlib"} & set(sys.modules)))
"""
    assert run_script(script).endswith("[]")


def test_a_locked_model_scores_without_importing_training_dependencies(tmp_path):
    data = gx.datasets.simulate(5, 5, n_genes=3, n_informative=1)
    fit = gx.method(positive="case").fit(data.expression, data.samples["class"])
    script = f"""
import sys, gxstats as gx
model = gx.load_model({str(fit.lock().save(tmp_path / "model.json"))!r})
model.predict(gx.datasets.simulate(5, 5, n_genes=3, n_informative=1).expression)
print(sorted({{"numba", "sklearn", "statsmodels"}} & set(sys.modules)))
"""
    assert run_script(script) == "[]"


def test_kernels_run_where_no_cache_can_be_written():
    # Tests may run as root, whom permissions do not stop, so creating any file is made to fail.
    script = """
import tempfile, numpy as np
def raise_permission_error(*arguments, **options):
    raise PermissionError
tempfile.TemporaryFile = raise_permission_error
from gxstats.algorithms.linalg import dot
print(dot(np.ones(3), np.arange(3.0), 3), type(dot._cache).__name__)
"""
    assert run_script(script) == "3.0 NullCache"


def test_every_public_name_exists_and_has_a_docstring():
    assert all(getattr(gx, name).__doc__ for name in gx.__all__)


def test_every_public_name_is_in_the_api_reference():
    listed = (Path(__file__).parents[2] / "docs" / "api.md").read_text().split()
    assert set(gx.__all__) - set(listed) == {"datasets"}

"""The Python in the docs and the examples runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tuning.md", "docs/dask.md"])
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.setenv("TAUT_CACHE_DIR", str(tmp_path))
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    blocks = [block for block in blocks if "torch" not in block]  # These tests run without it.
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks))
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True)


def test_the_main_example_checks_its_result():
    subprocess.run([sys.executable, ROOT / "examples/reshape_reorder.py"], check=True)


def test_the_tutorial_shows_the_code_and_the_output_of_the_examples():
    subprocess.run([sys.executable, ROOT / "tests/check_tutorial.py", "--python"], check=True)

"""Every Python block of the manual runs, and every link within it leads somewhere."""

import re
import runpy
from pathlib import Path

import pytest

from symtorch.experiment.runs.config import build_config, dotted

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_in(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


@pytest.mark.parametrize("page", [*filter(python_in, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(python_in(page), "utf-8")
    runpy.run_path("example.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [each for each in targets if not (page.parent / each).exists()] == []


def test_the_config_reference_lists_every_key_of_a_dqn_run():
    reference = (ROOT / "docs/dqn.md").read_text("utf-8")
    assert [
        key for key in dotted(build_config({}).model_dump()) if f"`{key}`" not in reference
    ] == []

"""The manual's examples run, and its reference agrees with the code. MkDocs checks its links."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import gymnasium
import pytest
import yaml
from markdown.extensions.toc import slugify

import symtorch
from symtorch import nn
from symtorch.cli import main
from symtorch.experiment.config.loading import build_config, dotted

ROOT = Path(__file__).parents[1]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
PAGES = [README, *sorted(set(ROOT.glob("docs/**/*.md")) - {TUTORIAL})]
SHORTER = {
    "discover": "--steps 8000",
    "verify": "--steps 5000",
    "train": "seeds=1 steps=240 eval.episodes=1",
}
DEEP = ("Every run", "The task", "The loop", "Networks and targets")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_python(code):
    Path("example.py").write_text(code, "utf-8")
    runpy.run_path("example.py")


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks(each, "python")], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python("\n".join(blocks(page, "python")))


def test_the_tutorial_runs_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    environment, deployment = blocks(TUTORIAL, "python")
    Path("rover.py").write_text(environment, "utf-8")
    try:
        for line in "".join(blocks(TUTORIAL, "sh")).splitlines():
            _, command, *arguments = shlex.split(line)
            assert main([command, *arguments, *SHORTER.get(command, "").split()]) == 0, line
    finally:
        sys.modules.pop("rover", None)
        gymnasium.registry.pop("Rover-v0", None)
    run_python(deployment)


def test_the_readme_links_to_files_and_headings_that_exist():
    for target in re.findall(r"\]\((?!https?:)(.*?)\)", README.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        assert (ROOT / path).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text("utf-8"), re.M)
            assert anchor in [slugify(each, "-") for each in headings], target


def test_the_api_reference_has_every_public_name():
    pages = "".join(each.read_text("utf-8") for each in ROOT.glob("docs/reference/api/*.md"))
    listed = set(re.findall(r"^::: (\S+)", pages, re.M))
    public = {f"{each.__name__}.{name}" for each in (symtorch, nn) for name in each.__all__}
    assert public - listed == set()


@pytest.mark.parametrize(
    ("experiment", "sections"),
    [
        ("dqn", (*DEEP, "DQN")),
        ("sac", (*DEEP, "SAC")),
        ("tabular", (*DEEP[:2], "Tabular")),
        ("graph_control", (DEEP[0], "The papers")),
        ("learned_sr", (DEEP[0], "The papers")),
    ],
)
def test_the_config_reference_has_every_key_and_its_default(experiment, sections):
    page = (ROOT / "docs/reference/config.md").read_text("utf-8")
    tables = "".join(page.split(f"\n## {each}\n")[1].split("\n#")[0] for each in sections)
    listed = dict(re.findall(r"^\| `(\S+)` \| (.*?) \|", tables, re.M))
    defaults = dotted(build_config({"experiment": experiment}).model_dump())
    assert defaults.keys() - listed.keys() == set()
    # A default that depends on something is given in words.
    literal = {key: listed[key].strip("`") for key in defaults if listed[key].startswith("`")}
    assert {key: yaml.safe_load(literal[key]) for key in literal} == {
        key: defaults[key] for key in literal
    }

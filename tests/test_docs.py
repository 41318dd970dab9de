"""The manual's examples and the scripts run as written, and the manual covers the public names."""

import inspect
import re
import runpy
import shlex
import sys

import pytest

import lrl_agents as lrl
import lrl_envs
from lrl_agents.cli.app import app
from lrl_agents.games.catalog import NAMED_GAMES
from lrl_agents.learners.registry import BUILT_IN, OTHER_AGENTS
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli):
    """Python blocks run, and so do the `lrl` lines of `sh` blocks."""
    scope = {"__name__": "example"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), scope)
        elif language == "sh":
            for line in re.findall(r"^lrl (.*)", code, re.M):
                result = cli(*shlex.split(line, comments=True))
                assert result.status == 0, result.err


def _prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def _anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", _prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", _prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in _anchors(target), f"{name}#{anchor}"


def test_the_table_of_results_names_real_code_and_tests():
    text = (ROOT / "docs" / "algorithm.md").read_text("utf-8")
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", text)
    assert len(named) > 15
    assert [name for name in named if f"def {name}(" not in tests] == []
    assert [
        path
        for path in re.findall(r"`([\w/]+\.py)`", text)
        if not (ROOT / "lrl_agents" / path).exists()
    ] == []


def test_the_reference_names_everything_public():
    text = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("reference.md", "agents.md")
    )
    commands = [f"lrl {command.callback.__name__}" for command in app.registered_commands]
    names = [*lrl.__all__, *lrl_envs.__all__, *BUILT_IN, *OTHER_AGENTS, *NAMED_GAMES, *commands]
    assert [name for name in names if f"`{name}" not in text] == []


def test_the_reference_gives_the_true_signatures():
    """There `name=` stands for any default."""
    public = {name: getattr(module, name) for module in (lrl_envs, lrl) for name in module.__all__}
    text = re.sub(
        r"### Game strings.*?\n## ", "", _prose(ROOT / "docs" / "reference.md"), flags=re.S
    )
    checked = set()
    for name, method, arguments in re.findall(r"`(\w+)\.?(\w*)\(([^`]*)\)`", text):
        if name not in public:
            continue
        true = inspect.signature(getattr(public[name], method) if method else public[name])
        arguments = "self, " * bool(method) + re.sub(r"=(?=,|$)", "=...", arguments)
        shown = inspect.signature(eval(f"lambda {arguments}: None"))
        assert list(shown.parameters) == list(true.parameters), name
        for ours, theirs in zip(shown.parameters.values(), true.parameters.values(), strict=True):
            is_optional = ours.default is ... and theirs.default is not theirs.empty
            assert ours.kind == theirs.kind, (name, ours)
            assert is_optional or ours.default == theirs.default, (name, ours)
        checked.add(name)
    assert {name for name, each in public.items() if inspect.isfunction(each)} <= checked


@pytest.mark.parametrize(
    "script", sorted((ROOT / "scripts").glob("*.py")), ids=lambda path: path.name
)
def test_scripts_run(script, monkeypatch, capsys, tmp_path):
    if "import torch" in script.read_text("utf-8"):
        pytest.skip("PyTorch is no dependency of ours.")
    quick = ["--rounds", "100"] if "--rounds" in script.read_text("utf-8") else []
    monkeypatch.setattr(sys, "argv", [script.name, *quick])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or list(tmp_path.glob("*.png"))

"""The Python in the README, the guides and examples/ runs, and prints what the text says."""

import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def python_blocks(page):
    """Each Python block, padded to its line in the page, and the text block after it, if any."""
    text = page.read_text(encoding="utf-8")
    return [
        (
            "\n" * text.count("\n", 0, block.start(2)) + block[2],
            following[2] if following and following[1] == "text" else None,
        )
        for block, following in pairwise([*FENCE.finditer(text), None])
        if block[1] == "python"
    ]


def lines(text):
    return [line.rstrip() for line in text.strip().splitlines()]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def case(page):
    needs_torch = any("import torch" in code for code, _ in python_blocks(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.xdist_group("torch")] * needs_torch)


@pytest.mark.parametrize("page", [case(page) for page in PAGES if python_blocks(page)])
def test_a_pages_code_prints_what_the_page_says(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code, expected in python_blocks(page):
        if re.search(r"^(from|import) heterograph", code, re.MULTILINE):
            request.getfixturevalue("heterograph")
        if "from pyspark" in code:
            request.getfixturevalue("spark")
        if "import torch" in code:
            request.getfixturevalue("torch")
        exec(compile(code, str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        if expected is not None:
            assert lines(printed) == lines(expected)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_links_between_pages_lead_somewhere():
    dead = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8"))
        if not (page.parent / target).exists()
    ]
    assert dead == []

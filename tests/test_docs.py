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
    """A page that needs Spark or PyTorch goes to the worker that has started it."""
    code = "".join(code for code, _ in python_blocks(page))
    imports = {"spark": "from pyspark", "torch": "import torch"}
    marks = [pytest.mark.xdist_group(name) for name, line in imports.items() if line in code]
    return pytest.param(page, id=page.name, marks=marks)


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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"

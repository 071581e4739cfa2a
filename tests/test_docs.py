"""The examples in the README, the guides and examples/ run, and print what the text says.

A block that starts with a file's name, as a comment, is that file. A `console` block has commands.
"""

import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import pytest

from loom.cli import main

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


FILE_NAME = re.compile(r"# (\w+\.(?:loom|py))\n")


def examples(page):
    """Each block's language, its code padded to its line, and the text block after it, if any."""
    text = page.read_text(encoding="utf-8")
    return [
        (
            block[1],
            "\n" * text.count("\n", 0, block.start(2)) + block[2],
            following[2] if following and following[1] == "text" else None,
        )
        for block, following in pairwise([*FENCE.finditer(text), None])
        if block[1] in ("python", "loom", "console")
    ]


def run_commands(code, capsys):
    for command in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
        line, _, expected = command.partition("\n")
        arguments = shlex.split(line, comments=True)
        with patch.object(sys, "argv", arguments), pytest.raises(SystemExit) as stop:
            main()
        printed, errors = capsys.readouterr()
        if expected:
            assert lines(printed) == lines(expected), errors
        else:
            assert stop.value.code == 0, errors


def lines(text):
    return [line.rstrip() for line in text.strip().splitlines()]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def case(page):
    """A page that needs Spark or PyTorch goes to the worker that has started it."""
    code = "".join(code for _, code, _ in examples(page))
    imports = {"spark": "from pyspark", "torch": "import torch"}
    marks = [pytest.mark.xdist_group(name) for name, line in imports.items() if line in code]
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", [case(page) for page in PAGES if examples(page)])
def test_a_pages_code_prints_what_the_page_says(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code, expected in examples(page):
        if re.search(r"^(from|import) heterograph", code, re.MULTILINE):
            request.getfixturevalue("heterograph")
        if "from pyspark" in code:
            request.getfixturevalue("spark")
        if "import torch" in code:
            request.getfixturevalue("torch")
        if "clang-19" in code:
            request.getfixturevalue("tool")("clang", "--version")
        if name := FILE_NAME.match(code.lstrip()):
            Path(name[1]).write_text(code, encoding="utf-8")
        elif language == "console":
            run_commands(code, capsys)
        elif language == "python":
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

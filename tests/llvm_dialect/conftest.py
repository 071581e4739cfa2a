"""LLVM's own tools, and graphs from text."""

import os
import shutil
import subprocess

import pytest

from loom.dialects import llvm


@pytest.fixture(scope="session")
def tool():
    """Runs clang or opt, and gives what it reports."""

    def run(name, *arguments):
        if not (path := shutil.which(f"{name}-19")):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name}-19 is not on PATH")
        done = subprocess.run([path, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


@pytest.fixture
def load(tmp_path):
    def of_text(text):
        (path := tmp_path / "module.ll").write_text(text, encoding="utf-8")
        return llvm.load(path)

    return of_text

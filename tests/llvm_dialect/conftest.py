"""LLVM's own tools, and graphs from text."""

import pytest

from loom.dialects import llvm


@pytest.fixture
def load(tmp_path):
    def of_text(text):
        (path := tmp_path / "module.ll").write_text(text, encoding="utf-8")
        return llvm.load(path)

    return of_text

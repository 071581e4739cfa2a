"""LLVM's own programs, which check what Loom writes."""

import os
import shutil
import subprocess

import pytest


def run_llvm_tool(name, *arguments):
    """The finished process, which must succeed. Outside CI, a missing program skips the test."""
    path = shutil.which(f"{name}-19")
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name}-19 is not on PATH")
    done = subprocess.run([path, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done

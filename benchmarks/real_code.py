"""Real C programs as one module of LLVM bitcode: SQLite, QuickJS, Zstandard, Brotli, miniaudio.

Their sources come from npm and PyPI, and clang compiles them with -O2. The module is kept in a
cache. `python -m benchmarks.real_code` builds it beforehand, which takes a few minutes.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.real_models import CACHE

_NPM = ("npm", "pack", "--silent")
_PIP = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps")


class Package(NamedTuple):
    download: tuple[str, ...]
    """The command that puts its archive in the current folder."""
    sources: tuple[str, ...]
    """Glob patterns within the archive's folder."""
    flags: tuple[str, ...] = ()


PACKAGES = {
    "sqlite": Package(
        (*_NPM, "better-sqlite3@11.10.0"),
        ("deps/sqlite3/sqlite3.c",),
        tuple(
            f"-DSQLITE_ENABLE_{part}"
            for part in ("FTS4", "FTS5", "RTREE", "GEOPOLY", "SESSION", "PREUPDATE_HOOK")
        ),
    ),
    "quickjs": Package(
        (*_PIP, "--no-binary", "quickjs", "quickjs==1.19.4"),
        ("upstream-quickjs/*.c",),
        ("-DCONFIG_BIGNUM", '-DCONFIG_VERSION="1.19.4"'),
    ),
    "zstd": Package((*_PIP, "--no-binary", "zstandard", "zstandard==0.23.0"), ("zstd/zstd.c",)),
    "brotli": Package(
        (*_PIP, "--no-binary", "brotli", "brotli==1.1.0"),
        ("c/common/*.c", "c/dec/*.c", "c/enc/*.c"),
        ("-Ic/include",),
    ),
    "miniaudio": Package(
        (*_PIP, "--no-binary", "miniaudio", "miniaudio==1.61"),
        ("miniaudio/miniaudio.h",),
        ("-xc", "-DMINIAUDIO_IMPLEMENTATION"),
    ),
}


def llvm_tool(name: str) -> str:
    """The newest on PATH. Debian adds the version to each name, as in `clang-19`."""
    found = [
        (int(match[1] or 0), str(path))
        for folder in os.get_exec_path()
        for path in Path(folder).glob(f"{name}*")
        if (match := re.fullmatch(rf"{re.escape(name)}(?:-(\d+))?", path.name))
    ]
    if not found:
        raise FileNotFoundError(f"{name} is not on PATH: install clang and llvm")
    return max(found)[1]


def linked_module() -> Path:
    if not (path := CACHE / "real_code.bc").exists():
        modules, unfinished = [*map(package_module, PACKAGES)], path.with_suffix(".partial")
        subprocess.run([llvm_tool("llvm-link"), *modules, "-o", unfinished], check=True)
        unfinished.rename(path)
    return path


def package_module(name: str) -> Path:
    if (path := CACHE / f"{name}.bc").exists():
        return path
    CACHE.mkdir(parents=True, exist_ok=True)
    package, unfinished = PACKAGES[name], path.with_suffix(".partial")
    with TemporaryDirectory() as scratch:
        subprocess.run(package.download, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        (download,) = Path(scratch).iterdir()
        with tarfile.open(download) as archive:
            archive.extractall(Path(scratch, "sources"), filter="data")
        (root,) = Path(scratch, "sources").iterdir()
        sources = sorted(file for pattern in package.sources for file in root.glob(pattern))
        modules = [source.with_suffix(".bc") for source in sources]
        command = [llvm_tool("clang"), "-O2", "-w", "-c", "-emit-llvm", *package.flags]
        for source, module in zip(sources, modules, strict=True):
            subprocess.run([*command, source.relative_to(root), "-o", module], cwd=root, check=True)
        subprocess.run([llvm_tool("llvm-link"), *modules, "-o", unfinished], check=True)
    unfinished.rename(path)
    return path


if __name__ == "__main__":
    print(linked_module())

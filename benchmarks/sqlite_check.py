"""Compiles a module of SQLite, and asks it some SQL, to see that a rewrite has kept its meaning."""

from __future__ import annotations

import ctypes
import subprocess
from pathlib import Path

from benchmarks.real_code import llvm_tool

_SCRIPT = b"""
CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, x REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO t SELECT i, printf('row %05d', i * 7919 % 10007), i / 7.0 FROM n;
CREATE INDEX by_name ON t (name);
DELETE FROM t WHERE id % 11 = 3;
UPDATE t SET x = -x WHERE name LIKE '%7';
SELECT count(*), sum(x), min(name), max(length(hex(name))) FROM t;
SELECT a.name, count(*) FROM t a JOIN t b USING (name) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20;
SELECT id, rank() OVER (ORDER BY x), json_object('d', date(2460000 + id)) FROM t LIMIT 50;
CREATE VIRTUAL TABLE words USING fts5(name);
INSERT INTO words SELECT name FROM t;
SELECT count(*) FROM words WHERE words MATCH '004*';
PRAGMA integrity_check;
"""


def answers(module: Path) -> list[list[bytes | None]]:
    """llvmlite's LLVM compiles it, since an older clang may not read what that prints."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(opt=0, reloc="pic")
    code, library = module.with_suffix(".o"), module.with_suffix(".so")
    code.write_bytes(machine.emit_object(binding.parse_assembly(module.read_text())))
    link = [llvm_tool("clang"), "-shared", "-Wl,-Bsymbolic", code, "-o", library, "-lm"]
    subprocess.run(link, check=True)

    sqlite, connection = ctypes.CDLL(str(library)), ctypes.c_void_p()
    rows: list[list[bytes | None]] = []
    texts = ctypes.POINTER(ctypes.c_char_p)

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, texts, texts)  # type: ignore[untyped-decorator]
    def keep(_: int, count: int, values: list[bytes | None], names: object) -> int:
        rows.append(values[:count])
        return 0

    sqlite.sqlite3_open(b":memory:", ctypes.byref(connection))
    if status := sqlite.sqlite3_exec(connection, _SCRIPT, keep, None, None):
        raise RuntimeError(f"the SQLite of {module.name} failed with status {status}")
    return rows

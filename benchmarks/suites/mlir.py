"""Five peepholes on MLIR's `arith`, beside xDSL's greedy driver, with and without parsing."""

from __future__ import annotations

import operator
import random
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, milliseconds, outcome, ratio

SIZE = 100_000
ENGINES = ("loom", "xdsl_greedy")
PARTS = {"rules": "The rules alone", "files": "Parse, rewrite, verify and write"}
CHOICES = (*PARTS, *ENGINES)
NOTE = (
    "Random functions of about 200 operations each. Loom's time includes reading the rules. "
    "The rewritten functions are run, and their results are checked to be equal."
)
RULES = """
rule zero: "arith.addi"(x, "arith.constant"() {attrs.value: 0}) -> x.
rule one: "arith.muli"(x, "arith.constant"() {attrs.value: 1}) -> x.
rule two: "arith.muli"(x, "arith.constant"() {attrs.value: 2})
    -> "arith.shli"(x, "arith.constant"() {attrs.value: 1}).
rule undo_add: "arith.subi"("arith.addi"(x, y), y) -> x.
rule undo_xor: "arith.xori"("arith.xori"(x, y), y) -> x.
"""
_OPERATORS = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
}


def run(options: Options) -> Report:
    """Measure each part."""
    size = options.size or SIZE
    report = Report(f"MLIR of about {size:,} operations", NOTE, size == SIZE)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "in.mlir"
        path.write_text(_module_text(size))
        for part in options.choose(tuple(PARTS)):
            title, results = PARTS[part], {}
            for engine in options.choose(ENGINES):
                set_up = partial(_loom if engine == "loom" else _xdsl, path, part == "files")
                result = options.measure(report, set_up, 150, engine=engine, work=title)
                results[engine] = result
                row = {"Engine": engine, "Time (ms)": outcome(result)}
                report.add_row(title, row | {"First run (ms)": milliseconds(result.first)})
            report.check_counts(title, {name: own.counts for name, own in results.items()})
            speed = ratio(results.get("xdsl_greedy"), results.get("loom"))
            report.at_least(f"{title}: xdsl_greedy / loom", speed, 1)
    return report


def _module_text(size: int) -> str:
    """Each function is a chain, so that nothing is dead at the start."""
    generator, lines = random.Random(0), []
    for function in range(max(size // 200, 1)):
        lines.append(f"func.func @f{function}(%v0: i32, %y: i32) -> i32 {{")
        for step in range(1, 149):
            other = generator.choice(["%y", f"%v{generator.randrange(step)}", f"%c{step}"])
            if other == f"%c{step}":
                lines.append(f"  {other} = arith.constant {generator.randrange(4)} : i32")
            name = generator.choice(["addi", "subi", "muli", "xori"])
            lines.append(f"  %v{step} = arith.{name} %v{step - 1}, {other} : i32")
        lines += [f"  return %v{step} : i32", "}"]
    return "\n".join(lines)


def _checksum(module: Any) -> dict[str, int]:
    """Of what each function returns for two odd numbers."""
    total = 0
    for function in module.ops:
        values = dict(zip(function.body.block.args, (12345, 6789), strict=True))
        for op in function.body.ops:
            operands = [values[operand] for operand in op.operands]
            if op.name == "func.return":
                total += operands[0]
            elif op.name == "arith.constant":
                values[op.result] = op.value.value.data
            else:
                values[op.result] = _OPERATORS[op.name](*operands) % 2**32
    return {"checksum": total}


def _loom(path: Path, with_files: bool) -> Trial:
    from loom import Program
    from loom.dialects import mlir

    def whole(_: None) -> Any:
        graph = mlir.load(path)
        Program(RULES).rewrite(graph)
        return mlir.save(graph, path.with_name("out.mlir"))

    if with_files:
        return Trial(whole, lambda _, module: _checksum(module), runs=2)
    return Trial(
        lambda graph: Program(RULES).rewrite(graph),
        lambda graph, _: _checksum(mlir.save(graph)),
        partial(mlir.load, path),
        runs=2,
    )


def _xdsl(path: Path, with_files: bool) -> Trial:
    from benchmarks.peers import xdsl_arith as peer

    def whole(_: None) -> Any:
        module = peer.parse(path)
        peer.rewrite(module)
        peer.write(module, path.with_name("out.mlir"))
        return module

    if with_files:
        return Trial(whole, lambda _, module: _checksum(module), runs=2)
    return Trial(
        peer.rewrite, lambda module, _: _checksum(module), partial(peer.parse, path), runs=2
    )

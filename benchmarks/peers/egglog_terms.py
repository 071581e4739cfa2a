"""Equality saturation by egglog, in its own language and without its Python terms.

Rules are written as Python calls, such as `Add(x, Const(0)) -> x`.
"""

from __future__ import annotations

import ast
import tempfile
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from egglog import bindings

from benchmarks.expression_dag import Dag

LEAVES = ("Var", "Const")
ARITIES = {
    **dict.fromkeys(("Neg", "Not", "Abs"), 1),
    **dict.fromkeys(("Add", "Sub", "Mul", "And", "Or", "Xor", "Max", "Min"), 2),
}
COMMUTATIVE = ("Add", "Mul", "And", "Or", "Xor", "Max", "Min")
ALGEBRA = """\
Add(x, Const(0)) -> x
Sub(x, Const(0)) -> x
Sub(Const(0), x) -> Neg(x)
Sub(x, x) -> Const(0)
Mul(x, Const(1)) -> x
Mul(x, Const(0)) -> Const(0)
Mul(x, Const(-1)) -> Neg(x)
Neg(Neg(x)) -> x
Not(Not(x)) -> x
Abs(Abs(x)) -> Abs(x)
Abs(Neg(x)) -> Abs(x)
Add(x, Neg(y)) -> Sub(x, y)
Sub(x, Neg(y)) -> Add(x, y)
Neg(Sub(x, y)) -> Sub(y, x)
Mul(Neg(x), Neg(y)) -> Mul(x, y)
Sub(Add(x, y), y) -> x
Add(Sub(x, y), y) -> x
And(x, x) -> x
Or(x, x) -> x
Xor(x, x) -> Const(0)
Max(x, x) -> x
Min(x, x) -> x
And(x, Or(x, y)) -> x
Or(x, And(x, y)) -> x
Xor(Not(x), Not(y)) -> Xor(x, y)
Add(Const(a), Const(b)) -> Const(a + b)
Mul(Const(a), Const(b)) -> Const(a * b)
Neg(Const(a)) -> Const(0 - a)
""".splitlines()
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}


class Saturation:
    """An e-graph that holds a DAG. A tree of `Both` gathers its outputs, for one extraction."""

    def __init__(self, dag: Dag, threads: int = 1) -> None:
        self.egraph = bindings.EGraph(num_threads=threads)
        self._run("(sort E) (sort Outputs) (ruleset load) (ruleset unload)")
        self._run("(constructor Output (i64 E) Outputs)")
        self._run("(constructor Both (Outputs Outputs) Outputs)")
        for kind in LEAVES:
            self._run(f"(constructor {kind} (i64) E)")
        for kind, arity in ARITIES.items():
            self._run(f"(constructor {kind} ({' E' * arity}) E)")
        self._load(dag)

    def _run(self, text: str) -> list[Any]:
        return self.egraph.parse_and_run_program(text)

    def _load(self, dag: Dag) -> None:
        """By rules over files of facts. A `let` for each vertex would be a table for each."""
        facts: dict[str, list[tuple[int, ...]]] = {}
        for vertex, (kind, value, operands) in enumerate(dag.rows()):
            facts.setdefault(kind, []).append((vertex, *(operands or [value])))
        # Places are numbered as in a heap, so the root is 1.
        outputs = facts["Output"]
        facts["Output"] = [(place, *row) for place, row in enumerate(outputs, len(outputs))]
        upwards = range(len(outputs) - 1, 0, -1)  # which spares the extractor passes
        facts["Both"] = [(place, 2 * place, 2 * place + 1) for place in upwards]
        actions = {
            **{kind: f"(At a) ({kind} b)" for kind in LEAVES},
            **{kind: f"(At a) ({kind} (At b))" for kind in ARITIES if ARITIES[kind] == 1},
            **{kind: f"(At a) ({kind} (At b) (At c))" for kind in ARITIES if ARITIES[kind] == 2},
            "Output": "(Place a) (Output b (At c))",
            "Both": "(Place a) (Both (Place b) (Place c))",
        }
        self._run("(constructor At (i64) E) (constructor Place (i64) Outputs)")
        with tempfile.TemporaryDirectory() as folder:
            for kind in filter(facts.get, facts):
                path = Path(folder, kind)
                path.write_text("".join("\t".join(map(str, row)) + "\n" for row in facts[kind]))
                names = "abc"[: len(facts[kind][0])]
                self._run(
                    f'(relation is-{kind} ({" i64" * len(names)})) (input is-{kind} "{path}")'
                    f"(rule ((is-{kind} {' '.join(names)})) ((union {actions[kind]}))"
                    " :ruleset load)"
                )
        self._run("(run load 1) (let $root (Place 1))")
        for name in ("At", "Place"):
            self._run(f"(rule ((= e ({name} a))) ((delete ({name} a))) :ruleset unload)")
        self._run("(run unload 1)")

    def saturate(
        self, rules: Iterable[str], rounds: int, commutative: Collection[str] = ()
    ) -> bool:
        """Whether the rules were saturated within so many rounds."""
        rewrites = []
        for rule in rules:
            left, right = (ast.parse(side.strip(), mode="eval").body for side in rule.split("->"))
            [result] = _forms(right, ())
            rewrites += [f"(rewrite {form} {result})" for form in _forms(left, commutative)]
        [outcome] = self._run("".join(dict.fromkeys(rewrites)) + f"(run {rounds})")
        return not outcome.report.iterations[-1].rule_set_report.changed

    def extract(self) -> Any:
        """The cheapest tree, by the quickest of egglog's ways.

        On a large DAG, the commands `extract` and `multi-extract` and `greedy-dag` are far slower.
        """
        sort, root = self.egraph.eval_expr(bindings.Var(bindings.PanicSpan(), "$root"))
        terms, term, _ = self.egraph.extract_value(root, sort)
        return terms, term

    def nodes(self) -> int:
        """How many there are, with an `Output` for each output."""
        [sizes] = self._run("(print-size)")
        return sum(size for name, size in sizes.sizes if name in (*LEAVES, *ARITIES, "Output"))

    def rows(self) -> list[tuple[str, Any, list[Any]]]:
        """Each node's kind, its class, and the classes that it reads."""
        tables = self.egraph.freeze().functions
        rows = [(kind, row.output, []) for kind in LEAVES for row in tables[kind].rows]
        rows += [(kind, row.output, row.inputs) for kind in ARITIES for row in tables[kind].rows]
        # An output's class is of another sort, whose numbers may be the same.
        rows += [("Output", (row.output,), row.inputs[1:]) for row in tables["Output"].rows]
        return rows


def operators(best: Any) -> tuple[list[int], Mapping[int, tuple[str, Any, list[int]]]]:
    """An extracted term's outputs in the DAG's order, and each part's kind, value and operands."""
    terms, root = best
    parts = {}
    waiting = [root]
    while waiting:
        number = waiting.pop()
        if number in parts:
            continue
        term = terms.get(number)
        value, operands = None, list(term.args)
        if term.name in (*LEAVES, "Output"):
            value = terms.get(operands.pop(0)).value.value
        parts[number] = term.name, value, operands
        waiting += operands
    outputs = [number for number, (kind, _, _) in parts.items() if kind == "Output"]
    return sorted(outputs, key=lambda number: parts[number][1]), parts


def _forms(term: ast.expr, commutative: Collection[str]) -> list[str]:
    """A term in each order of its commutative operands. A rule that swaps would add nodes."""
    if isinstance(term, ast.BinOp):
        return [f"({_SIGNS[type(term.op)]} {ast.unparse(term.left)} {ast.unparse(term.right)})"]
    if not isinstance(term, ast.Call):
        return [ast.unparse(term)]
    kind = ast.unparse(term.func)
    choices = list(product(*(_forms(operand, commutative) for operand in term.args)))
    if kind in commutative:
        choices += [choice[::-1] for choice in choices]
    return [f"({kind} {' '.join(choice)})" for choice in choices]

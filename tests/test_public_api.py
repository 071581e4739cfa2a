"""The public API is kept for good, so a change must show as a diff in `public_api.txt`.

Set LOOM_UPDATE_API=1 to accept one.
"""

import ast
import dis
import inspect
import os
import re
import subprocess
import sys
from enum import Enum, EnumType
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
import typer
from pydantic import BaseModel

from loom.cli._app import app
from loom.dialects.hypergraph import _diagram
from loom.engine.result import RunResult, Skipped
from loom.engine.runner import RuleRecord, RunnerResult
from loom.engine.why_not import Miss, WhyNot
from loom.graph.property_map import PropertyMap
from loom.language import pattern
from loom.sql.stored.graph import StoredGraph

ROOT = Path(__file__).parents[1]
ON_FILE = ROOT / "tests" / "public_api.txt"

MODULES = [
    "loom",
    "loom.aql",
    "loom.engine",
    "loom.ir",
    "loom.errors",
    "loom.sql.spark",
    "loom.dialects.onnx",
    "loom.dialects.llvm",
    "loom.dialects.mlir",
    "loom.dialects.fx",
    "loom.dialects.hypergraph",
    "loom.dialects.tensor",
]

# Users are given these, but neither import nor construct them.
RESULTS = {
    "Database[name]": StoredGraph,
    "Graph.pmap": PropertyMap,
    "Pattern.node(...)": pattern.Node,
    "Pattern.edge(...)": pattern.Edge,
    "Processor.run(...)": RunResult,
    "Processor.run(...).skipped[i]": Skipped,
    "Processor.why_not(...)": WhyNot,
    "Processor.why_not(...)[i]": Miss,
    "Runner.execute(...)": RunnerResult,
    "Runner.execute(...).rules[name]": RuleRecord,
    "OpenHypergraph.edges[id]": _diagram.Edge,
}

FOR_THE_COMPILER = {pattern.Element: {"positional", "attributes", "clauses"}}

PROTOCOLS = {
    f"__{name}__"
    for name in (
        *("bool", "contains", "delitem", "enter", "exit", "getitem", "iter", "len"),
        *("loom_graph", "matmul", "rshift", "setitem"),
    )
}


def is_looms(cls):
    return cls.__module__.partition(".")[0] == "loom"


def exported():
    """Each public name in full, and its value."""
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            yield f"{module.__name__}.{name}", getattr(module, name)


def signature(function):
    """Without annotations, whose text differs between versions of Python."""
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def member(name, value):
    if isinstance(value, staticmethod | classmethod):
        return f"{type(value).__name__} {name}{signature(value.__func__)}"
    if inspect.isfunction(value):
        return name + signature(value)
    if isinstance(value, property):
        return f"{name} (property, {'writable' if value.fset else 'read-only'})"
    return name


def own_members(cls):
    """What one class defines: in its body, as a field, or by assigning in `__init__`."""
    members = dict.fromkeys(inspect.get_annotations(cls)) | dict(vars(cls))
    if inspect.isfunction(constructor := members.get("__init__")):
        steps = dis.get_instructions(constructor)
        members = {s.argval: None for s in steps if s.opname == "STORE_ATTR"} | members
    return {
        name: value
        for name, value in members.items()
        if (not name.startswith("_") or name in PROTOCOLS)
        and name not in FOR_THE_COMPILER.get(cls, ())
    }


def class_lines(title, cls, public, *, constructed=True):
    """The class and its members, with those of private bases, which may come and go."""
    bases, members, named = [], {}, set()
    for base in cls.__mro__:
        if base in named or base is object or base.__module__ in ("abc", "typing"):
            continue
        if base is cls or (is_looms(base) and base not in public):
            members = own_members(base) | members
        else:
            bases.append(base.__name__)
            named.update(base.__mro__)
    if issubclass(cls, Enum):
        lines = [f"{item.name} = {item.value!r}" for item in cls]
    elif issubclass(cls, BaseModel):
        lines = [
            name if field.is_required() else f"{name} = {field.default!r}"
            for name, field in cls.model_fields.items()
        ]
        others = members.keys() - cls.model_fields.keys() - set(dir(BaseModel))
        lines += [member(name, members[name]) for name in sorted(others)]
    else:
        lines = [member(name, members[name]) for name in sorted(members)]
        if issubclass(cls, tuple):
            lines = [f"[{position}] {name}" for position, name in enumerate(cls._fields)]
        elif constructed and inspect.isfunction(cls.__init__) and not issubclass(cls, Exception):
            lines.insert(0, member("__init__", cls.__init__))
    yield title + (f": {', '.join(bases)}" if bases else "")
    yield from (f"    {line}" for line in lines)


def commands():
    group = typer.main.get_command(app)
    return {"loom": group} | {f"loom {name}": c for name, c in sorted(group.commands.items())}


def flags(parameter):
    return [*parameter.opts, *parameter.secondary_opts]


def parameter_line(command, parameter):
    is_option = parameter.param_type_name == "option"
    words = [", ".join(flags(parameter)) if is_option else parameter.name.upper()]
    if is_option and not parameter.is_flag:
        hint = get_type_hints(inspect.unwrap(command.callback))[parameter.name]
        enums = [kind for kind in (hint, *get_args(hint)) if isinstance(kind, EnumType)]
        words.append("|".join(item.value for kind in enums for item in kind) or "VALUE")
    if parameter.multiple or parameter.nargs == -1:
        words.append("...")
    if parameter.required:
        words.append("(required)")
    elif isinstance(parameter.default, int | float | str):
        words.append(f"= {parameter.default!r}")
    return " ".join(words)


def api_lines():
    public = {value for _, value in exported() if inspect.isclass(value)}
    first_names = {}
    for name, value in exported():
        if (first := first_names.setdefault(id(value), name)) != name:
            yield f"{name} is {first}"
        elif inspect.isclass(value):
            yield from class_lines(f"class {name}", value, public)
        elif inspect.isfunction(value):
            yield f"def {name}{signature(value)}"
        else:
            kind = next(c for c in type(value).__mro__ if c in public or not is_looms(c))
            yield f"{name}: {kind.__name__}"
    for title, cls in RESULTS.items():
        yield from class_lines(f"result {title}", cls, public, constructed=False)
    for title, command in commands().items():
        yield f"command {title}"
        yield from (f"    {parameter_line(command, each)}" for each in command.params)


def test_the_api_is_the_one_on_file():
    text = "".join(f"{line}\n" for line in api_lines())
    if os.environ.get("LOOM_UPDATE_API"):
        ON_FILE.write_text(text, encoding="utf-8")
    assert text == ON_FILE.read_text(encoding="utf-8")


def test_the_docs_name_the_public_modules():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    section = page.partition("## What stays stable")[2]
    assert re.findall(r"^\| `([\w.]+)` \|", section, re.MULTILINE) == MODULES


def test_the_docs_and_examples_import_only_public_names():
    sources = [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/*.py")]
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        sources += re.findall(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    imported = {
        f"{node.module}.{alias.name}"
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "loom"
        for alias in node.names
    }
    assert imported
    assert imported - dict(exported()).keys() == set()


def test_every_command_and_option_is_documented():
    page = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    wanted = set(commands()) | {
        flag
        for command in commands().values()
        for parameter in command.params
        if parameter.param_type_name == "option"
        for flag in flags(parameter)
    }
    assert [word for word in sorted(wanted) if not re.search(rf"{word}(?![\w-])", page)] == []


@pytest.mark.parametrize("module", MODULES)
def test_heterograph_can_be_imported_after_a_public_module(heterograph, module):
    subprocess.run([sys.executable, "-c", f"import {module}, heterograph"], check=True)

"""From a file to xDSL's module."""

from __future__ import annotations

import re
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.traits import SingleBlockImplicitTerminator
from xdsl.utils.exceptions import ParseError

from loom.errors import FileError

_LOCATION_ALIAS = re.compile(r"#[\w.$]+ *= *loc\(")


class _LineParser(Parser):
    """Notes the line on which each operation starts."""

    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, text, name)
        self.lines: dict[Operation, int] = {}
        self._text, self._counted, self._line = text, 0, 1

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self.pos)
        self._counted = max(self._counted, self.pos)
        return self._line

    def parse_operation(self) -> Operation:
        line = self.line()
        operation = super().parse_operation()
        self.lines[operation] = line
        _add_implicit_terminators(operation)
        return operation

    def module(self, path: Path) -> ModuleOp:
        try:
            return self.parse_module()
        except ParseError as error:
            raise FileError(f"xDSL cannot read {str(error).rstrip()}") from error
        except Exception as error:  # a dialect's own parser may raise anything
            raise FileError(f"xDSL cannot read {path}:{self.line()}: {error}") from error


def _add_implicit_terminators(operation: Operation) -> None:
    """xDSL omits one after an unknown operation, which it takes for the terminator."""
    if not operation.regions:
        return
    trait = operation.get_trait(SingleBlockImplicitTerminator)
    if trait is None:
        return
    for region in operation.regions:
        for block in region.blocks:
            if isinstance(block.last_op, UnregisteredOp):
                block.add_op(trait.op_type.create())


def parse_file(path: Path, context: Context) -> tuple[ModuleOp, dict[Operation, int]]:
    """The module, and the line of each operation."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise FileError(f"cannot read {path}: {(error.strerror or str(error)).lower()}") from error
    except UnicodeDecodeError as error:
        raise FileError(f"cannot read {path}: it is not MLIR's text: {error}") from error
    # MLIR prints the aliases of locations after their uses, and xDSL needs them before.
    aliases = "\n".join(line if _LOCATION_ALIAS.match(line) else "" for line in lines)
    rest = "\n".join("" if _LOCATION_ALIAS.match(line) else line for line in lines)
    alias_parser = _LineParser(context, aliases.rstrip() + "\nbuiltin.module {}", str(path))
    alias_parser.module(path)
    parser = _LineParser(context, rest, str(path))
    parser.attribute_aliases.update(alias_parser.attribute_aliases)
    return parser.module(path), parser.lines

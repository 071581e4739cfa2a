"""A call's arguments as operands and `attrs`, and back.

A tensor that is a whole argument is just an operand. All else is in `attrs`, where `{"operand": k}`
stands for a node.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.fx import Node, map_arg

_SCALARS = frozenset({int, float, bool, type(None)})
_ENUMS = (torch.dtype, torch.layout, torch.memory_format)
_REQUIRED: Any = object()


def enum_name(value: Any) -> str:
    return str(value).removeprefix("torch.")


_ENUM_NAMED = {enum_name(v): v for v in vars(torch).values() if type(v) in _ENUMS}


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Parameter(NamedTuple):
    name: str
    default: Any
    is_keyword: bool
    is_tensor: bool
    takes_rest: bool
    """Whether it is the operator's only list of tensors, and so needs no bounds."""


@cache
def parameters(operator: OpOverload) -> list[Parameter]:
    arguments = operator._schema.arguments
    kinds = [str(argument.type) for argument in arguments]
    is_plain_list = kinds.count("List[Tensor]") == 1 and "Optional[Tensor]" not in kinds
    return [
        Parameter(
            argument.name,
            argument.default_value if argument.has_default_value() else _REQUIRED,
            argument.kwarg_only,
            kind in ("Tensor", "Optional[Tensor]"),
            is_plain_list and kind == "List[Tensor]",
        )
        for argument, kind in zip(arguments, kinds, strict=True)
    ]


def by_name(operator: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """With the defaults filled in."""
    return {
        own.name: args[place] if place < len(args) else kwargs.get(own.name, own.default)
        for place, own in enumerate(parameters(operator))
    }


def nodes_in(value: Any) -> tuple[Node, ...]:
    found: list[Any] = []
    map_arg(value, found.append)
    return tuple(found)


def split(target: Any, call: Call) -> tuple[list[Node], dict[str, Any]]:
    """The call's operands and `attrs`."""
    operands: list[Node] = []
    attrs = {}
    if isinstance(target, OpOverload):
        values = by_name(target, call.args, call.kwargs).values()
        for own, value in zip(parameters(target), values, strict=True):
            if own.is_tensor and isinstance(value, Node):
                operands.append(value)
            elif own.takes_rest and isinstance(value, list | tuple) and _are_nodes(value):
                operands += value
            elif value is not _REQUIRED:
                attrs[own.name] = _encoded(value, operands)
        return operands, attrs
    for place, value in enumerate(call.args):
        if isinstance(value, Node):
            operands.append(value)
        else:
            attrs[f"_{place}"] = _encoded(value, operands)
    return operands, attrs | {key: _encoded(own, operands) for key, own in call.kwargs.items()}


def joined(target: Any, operands: list[Node], attrs: Mapping[str, Any]) -> Call:
    """The inverse of `split`. What does not fit raises `ValueError`."""
    free = dict(enumerate(operands))
    values = {key: _decoded(value, operands, free) for key, value in attrs.items()}
    if isinstance(target, OpOverload):
        return _by_schema(parameters(target), list(free.values()), values)
    args: list[Any] = list(free.values())
    for place in sorted(int(key[1:]) for key in values if key[:1] == "_" and key[1:].isdecimal()):
        if place > len(args):
            raise ValueError(f"it has attrs._{place}, but no argument {len(args)}")
        args.insert(place, values.pop(f"_{place}"))
    for key in values:
        if not key.isidentifier():  # it would become part of the module's code
            raise ValueError(f"{key!r} cannot name an argument")
    return Call(tuple(args), values)


def _by_schema(wanted: list[Parameter], tensors: list[Node], values: dict[str, Any]) -> Call:
    names = [own.name for own in wanted]
    if unknown := [key for key in values if key not in names]:
        raise ValueError(f"it has no argument {unknown[0]!r}, only {', '.join(names)}")
    args, kwargs, needed = [], {}, 0
    for place, own in enumerate(wanted):
        if own.name in values:
            value = values[own.name]
        elif own.takes_rest:
            later = sum(p.is_tensor and p.name not in values for p in wanted[place:])
            cut = max(0, len(tensors) - later)
            value, tensors = tensors[:cut], tensors[cut:]
        elif own.is_tensor and tensors:
            value = tensors.pop(0)
        elif (value := own.default) is _REQUIRED:
            raise ValueError(f"it needs {'an operand or ' * own.is_tensor}attrs.{own.name}")
        is_default = type(value) is type(own.default) and repr(value) == repr(own.default)
        if not own.is_keyword:
            args.append(value)
            needed = needed if is_default else len(args)
        elif not is_default:
            kwargs[own.name] = value
    if tensors:
        raise ValueError(f"it has {len(tensors)} more operands than it takes")
    return Call(tuple(args[:needed]), kwargs)


def attrs_text(value: Any) -> str:
    """A text that is equal only for values that PyTorch cannot tell apart, such as `attrs`."""
    if isinstance(value, dict):
        items = sorted(f"{key!r}: {attrs_text(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list | tuple):  # `x[0, 1]` is not `x[[0, 1]]`
        kind = "list" if isinstance(value, list) else "tuple"
        return f"{kind}({', '.join(map(attrs_text, value))})"
    if type(value) in _SCALARS or type(value) in (str, bytes, complex):
        return repr(value)
    return f"<{type(value).__name__} at {id(value)}>"  # its repr need not show all of it


def _are_nodes(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Node) for value in values)


def _encoded(value: Any, operands: list[Node]) -> Any:
    """Adds each node in the value to `operands`."""
    if type(value) in _SCALARS:
        return value
    match value:
        case Node():
            operands.append(value)
            return {"operand": len(operands) - 1}
        case list():
            return [_encoded(item, operands) for item in value]
        case tuple():
            items = tuple(_encoded(item, operands) for item in value)
            return {"record": items, "class": type(value)} if hasattr(value, "_fields") else items
        case str():
            return {"text": value} if value in _ENUM_NAMED else value
        case dict():
            return {"dict": _encoded(list(value.items()), operands)}
        case slice():
            return {"slice": _encoded([value.start, value.stop, value.step], operands)}
        case torch.device():
            return {"device": str(value)}
    if value is ...:
        return {"ellipsis": True}
    return enum_name(value) if type(value) in _ENUMS else value


def _decoded(value: Any, operands: list[Node], free: dict[int, Node]) -> Any:
    """Takes each operand that the value names out of `free`."""
    if type(value) in _SCALARS:
        return value
    match value:
        case str():
            return _ENUM_NAMED.get(value, value)
        case list():
            return [_decoded(item, operands, free) for item in value]
        case tuple():
            return tuple(_decoded(item, operands, free) for item in value)
        case {"operand": int(place)}:
            if not 0 <= place < len(operands):
                raise ValueError(f"it has no operand {place}")
            free.pop(place, None)
            return operands[place]
        case {"record": items, "class": kind}:
            return kind(*_decoded(items, operands, free))
        case {"text": text}:
            return text
        case {"dict": items}:
            return dict(_decoded(items, operands, free))
        case {"slice": bounds}:
            return slice(*_decoded(bounds, operands, free))
        case {"device": name}:
            return torch.device(name)
        case {"ellipsis": True}:
            return ...
        case dict():
            raise ValueError(f"{value} stands for no argument")
    return value

"""The models of a schema's vertices, or of its edges, chosen by `_type`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from loom.errors import ArgumentError, ArgumentTypeError, UnknownNameError
from loom.ir.extensions import EXT, ExtensionRegistry, extension_faults
from loom.ir.model import PropsModel
from loom.ir.screen import Screen
from loom.values import Props

_LISTED = 8
PARALLEL_ADVICE = "use update_edge, with _also for a parallel edge"
_NOT_A_LIST = "_also must be a list of property dicts"


class ElementTypes:
    """Checks property dicts one at a time, or a chunk at once."""

    def __init__(
        self,
        kind: Literal["vertex", "edge"],
        models: Mapping[str, type[BaseModel]],
        extensions: ExtensionRegistry | None = None,
    ) -> None:
        if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
            raise ArgumentTypeError(f"{kind} must be a dict from type names to Pydantic models")
        self._kind, self._extensions = kind, extensions
        self._models = {
            name: PropsModel(cls, f"{kind} type {name!r}") for name, cls in models.items()
        }
        for name, model in self._models.items():
            if extensions is not None and model.accepts(EXT):
                raise ArgumentError(
                    f"the model of {kind} type {name!r} has a field {EXT}, "
                    "which a schema with extensions keeps for them"
                )

    def normalize(self, props: Props, changes: Props | None = None, owner: str = "") -> Props:
        """The properties to store, after any changes. Raises if they are invalid."""
        model = self._model_of(props | (changes or {}))
        if changes:
            props = model.with_stored_keys(props) | model.with_stored_keys(changes)
        own, further = self._split(props)
        if further is None:
            raise ArgumentTypeError(_NOT_A_LIST)
        if self._extensions is None:
            stored = model.normalize(own)
        else:
            stored = model.normalize(_without_ext(own))
            owner = owner or f"a new {self._kind} of type {stored['_type']!r}"
            stored[EXT] = self._extensions.normalize(own.get(EXT, {}), owner)
        if further:
            stored["_also"] = [self._model_of(edge).normalize(edge) for edge in further]
        return stored

    def problems(self, chunk: list[Props]) -> Iterator[tuple[int, str]]:
        """Each fault in these dicts, after the position of its dict."""
        if self._extensions is None:
            yield from self._core_problems(chunk)
            return
        yield from self._core_problems(list(map(_without_ext, chunk)))
        for position, props in enumerate(chunk):
            if EXT in props:
                for message in extension_faults(self._extensions, props[EXT]):
                    yield position, message

    def _core_problems(self, chunk: list[Props]) -> Iterator[tuple[int, str]]:
        for position in self._screen.suspects(chunk):
            own, further = self._split(chunk[position])
            messages = self._faults(own)
            if further is None:
                messages.append(_NOT_A_LIST)
            for index, edge in enumerate(further or ()):
                messages += [f"_also[{index}]: {fault}" for fault in self._faults(edge)]
            for message in messages:
                yield position, message

    @cached_property
    def _screen(self) -> Screen:
        return Screen({name: model.cls for name, model in self._models.items()})

    def _faults(self, props: Props) -> list[str]:
        try:
            model = self._model_of(props, suggest=False)
        except UnknownNameError as error:
            return [str(error)]
        return faults(model, props)

    def _split(self, props: Props) -> tuple[Props, list[Props] | None]:
        """An element's own properties, and its parallel edges' (None if those are malformed)."""
        if self._kind != "edge" or "_also" not in props:
            return props, []
        own = dict(props)
        also = own.pop("_also")
        if isinstance(also, list | tuple) and all(isinstance(item, dict) for item in also):
            return own, list(also)
        return own, None

    def _model_of(self, props: Props, suggest: bool = True) -> PropsModel:
        name = props.get("_type")
        if isinstance(name, str) and name in self._models:
            return self._models[name]
        if "_type" not in props:
            raise UnknownNameError("_type is missing")
        advice = self._advice(name) if suggest else ""
        raise UnknownNameError(f"unknown {self._kind} type {name!r}{advice}")

    def _advice(self, name: Any) -> str:
        if close := get_close_matches(str(name), self._models, n=1):
            return f"; did you mean {close[0]!r}?"
        listed = ", ".join(map(repr, list(self._models)[:_LISTED])) or "none"
        return f"; the schema has {listed}{', ...' if len(self._models) > _LISTED else ''}"


def _without_ext(props: Props) -> Props:
    return {key: value for key, value in props.items() if key != EXT}


def faults(model: PropsModel, props: Props) -> list[str]:
    """What the model finds wrong with the properties, a line for each fault."""
    try:
        model.validate(props)
    except ValidationError as error:
        details = error.errors(include_url=False, include_context=False, include_input=False)
        return [
            f"{'.'.join(map(str, item['loc']))}: {item['msg']}" if item["loc"] else item["msg"]
            for item in details
        ]
    return []

"""Write nodes for an earlier opset, as far as the operators' schemas show how.

ONNX's converter has no way down for most operators, even for those that only gained dtypes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import onnx
from onnx.helper import get_attribute_value, make_attribute

from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._call import Known
from loom.dialects.onnx._protos import operator_schema
from loom.dialects.onnx._scopes import Constants, Owner, replace_all, visible_constants
from loom.dialects.onnx._wiring import bodies

_NEGATIVE_AXES = 11
"""This opset and those before it changed the meaning of operators in ways that no schema shows."""
_LAST_KNOWN = 29
"""The exceptions below are those up to this opset."""
_REDEFINED_IN = {
    "DFT": 20,
    "Dropout": 12,
    "GridSample": 20,
    "GroupNormalization": 21,
    "HammingWindow": 29,
    "MeanVarianceNormalization": 29,
    "RoiAlign": 16,
}
_MODES_SINCE = {b"max": 18, b"min": 18, b"wrap": 19, b"half_pixel_symmetric": 19, b"mean": 29}
"""Values that `reduction`, `mode` and `coordinate_transformation_mode` gained."""
_MODAL = ("Pad", "Resize", "ScatterElements", "ScatterND")
_ALONG_ONE_AXIS = ("Hardmax", "LogSoftmax", "Softmax")
"""Before opset 13, these took the axis and all that follow as one."""


class _Obstacle(Exception):
    """What about a node the earlier opset cannot express."""


class Lowering:
    def __init__(self, version: int, target: int, ir_version: int) -> None:
        self._version, self._target, self._ir_version = version, target, ir_version

    def lower(self, owner: Owner, known: Mapping[str, Known], outer: Constants) -> Iterator[str]:
        """Change the nodes in place, and yield a description of each that stands in the way."""
        constants = visible_constants(owner, outer, self._ir_version)
        for node in owner.node:
            for body in bodies(node):
                yield from self.lower(body, {}, constants)
            try:
                self._lower_node(node, known, constants)
            except _Obstacle as obstacle:
                yield f"{node.op_type} ({obstacle})"

    def _lower_node(
        self, node: onnx.NodeProto, known: Mapping[str, Known], constants: Constants
    ) -> None:
        new = operator_schema(node.op_type, domain_name(node.domain), self._version)
        if domain_name(node.domain) or new is None or new.since_version <= self._target:
            return
        old = operator_schema(node.op_type, "", self._target)
        versions = range(self._target + 1, self._version + 1)
        schemas = (operator_schema(node.op_type, "", version) for version in versions)
        changed = next(
            own.since_version for own in schemas if own and own.since_version > self._target
        )
        if old is None or old.deprecated:
            raise _Obstacle(f"new in opset {changed}")
        if changed <= _NEGATIVE_AXES:
            raise _Obstacle(f"changed in opset {changed}")
        if new.since_version > _LAST_KNOWN:
            raise _Obstacle(f"changed in opset {new.since_version}")
        if self._target < _REDEFINED_IN.get(node.op_type, 0) <= self._version:
            raise _Obstacle(f"changed in opset {_REDEFINED_IN[node.op_type]}")
        attributes = {attribute.name: attribute for attribute in node.attribute}
        data = known.get(node.input[0], {}) if node.input else {}
        self._respell(node, attributes, data, constants)
        for name in [name for name in attributes if name not in old.attributes]:
            own = attributes.pop(name)
            if name not in new.attributes or not _is_default(own, new.attributes[name]):
                raise _Obstacle(f"its attribute {name}")
        for slot in range(old.max_input, len(node.input)):
            if operand := node.input[slot]:
                name = new.inputs[min(slot, len(new.inputs) - 1)].name
                attributes[name] = _as_attribute(name, constants.get(operand), old)
        del node.input[old.max_input :]
        replace_all(node.attribute, attributes.values())

    def _respell(
        self,
        node: onnx.NodeProto,
        attributes: dict[str, onnx.AttributeProto],
        data: Known,
        constants: Constants,
    ) -> None:
        """Check or change the attributes that the schemas do not explain."""
        shape = data.get("shape")
        if any(own.ref_attr_name for own in attributes.values()):
            if node.op_type in (*_ALONG_ONE_AXIS, *_MODAL, "Mod", "Reshape", "Split"):
                raise _Obstacle("an attribute from the function's caller")
        elif node.op_type in _ALONG_ONE_AXIS and self._target < 13 <= self._version:
            axis = attributes["axis"].i if "axis" in attributes else -1
            if axis not in (-1, len(shape or ()) - 1):
                raise _Obstacle("not along the last axis")
            attributes["axis"] = make_attribute("axis", axis)
        elif node.op_type in _MODAL:
            for own in attributes.values():
                if _MODES_SINCE.get(own.s, 0) > self._target:
                    raise _Obstacle(f"its {own.name} {own.s.decode()}")
        elif node.op_type == "Mod" and self._target < 28 <= self._version:
            is_fmod = "fmod" in attributes and attributes["fmod"].i
            if not is_fmod and "int" not in data.get("dtype", ""):
                raise _Obstacle("of floats, without fmod")
        elif node.op_type == "Split" and self._target < 18 and shape:
            size = shape[attributes["axis"].i if "axis" in attributes else 0]
            if isinstance(size, int) and size % len(node.output) == 0:
                attributes.pop("num_outputs", None)
        elif node.op_type == "Reshape" and self._target < 14:
            sizes = constants.get(node.input[-1])
            if sizes is not None and onnx.numpy_helper.to_array(sizes).all():
                attributes.pop("allowzero", None)


def _is_default(attribute: onnx.AttributeProto, declared: onnx.defs.OpSchema.Attribute) -> bool:
    if attribute.ref_attr_name:
        return False
    if attribute.name == "dilations":
        return set(attribute.ints) == {1}
    return bool(get_attribute_value(attribute) == get_attribute_value(declared.default_value))


def _as_attribute(
    name: str, tensor: onnx.TensorProto | None, old: onnx.defs.OpSchema
) -> onnx.AttributeProto:
    """For an operand that used to be an attribute, such as `axes`."""
    if name not in old.attributes or old.attributes[name].type != onnx.defs.OpSchema.AttrType.INTS:
        raise _Obstacle(f"its operand {name}")
    numbers = [] if tensor is None else onnx.numpy_helper.to_array(tensor).ravel().tolist()
    if not numbers:
        raise _Obstacle(f"its operand {name} is no constant list")
    return make_attribute(name, numbers)

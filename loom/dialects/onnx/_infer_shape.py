"""The shapes of results. ONNX's own inference loses symbols, and is wrong for some operators.

An operator has a shape only if it is listed here. A test holds each one against onnxruntime.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest

import numpy as np

from loom.dialects.onnx._call import Call, UnknownError, is_static
from loom.dialects.onnx._sizes import (
    LARGEST,
    Size,
    add,
    broadcast,
    divide,
    is_natural,
    is_positive,
    maximum,
    minimum,
    multiply,
    nonzero,
    opaque,
    product,
    subtract,
)

Shape = list[Size]

BROADCASTING = frozenset(
    """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less
    LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Where Xor""".split()  # noqa: SIM905
)
_REDUCING = frozenset(
    """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare""".split()  # noqa: SIM905
)
_TRUSTED = frozenset(
    """Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization Bernoulli BitwiseNot BlackmanWindow
    Cast CastLike Ceil Celu Clip Compress Constant Cos Cosh CumSum DepthToSpace DequantizeLinear
    Det Dropout DynamicQuantizeLinear Elu Erf Exp EyeLike Floor GRU Gather GatherElements GatherND
    Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample GroupNormalization
    HammingWindow HannWindow HardSigmoid HardSwish Hardmax Identity InstanceNormalization IsInf
    IsNaN LRN LSTM LayerNormalization LeakyRelu Log LogSoftmax LpNormalization
    MeanVarianceNormalization Mish Neg NonMaxSuppression Not OneHot QuantizeLinear RMSNormalization
    RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Reciprocal Relu
    ReverseSequence RoiAlign RotaryEmbedding Round Scatter ScatterElements ScatterND Selu Shape
    Shrink Sigmoid Sign Sin Sinh Size Softmax Softplus Softsign SpaceToDepth Sqrt Swish Tan Tanh
    ThresholdedRelu TopK Transpose Trilu Unique Unsqueeze""".split()  # noqa: SIM905
)
"""The operators whose shapes are ONNX's own."""


def result_shapes(call: Call, theirs: Sequence[Shape | None]) -> list[Shape | None]:
    """The shape of each result, or None if it is open. `theirs` are those that ONNX infers."""
    shapes: list[Shape | None] = []
    try:
        if call.op_type in _TRUSTED:
            shapes += theirs
        elif call.op_type == "Split":
            shapes += _split(call)
        elif call.op_type in _CORRECTIONS and theirs[0] is not None:
            shapes += [_CORRECTIONS[call.op_type](call, list(theirs[0]))] * call.results
        elif call.op_type in _RULES:
            shapes.append(_RULES[call.op_type](call))
    except UnknownError:
        pass
    return shapes + [None] * (call.results - len(shapes))


def slices(call: Call) -> list[tuple[int, Size, Size, int]]:
    """The axis, start, end and step of each range of a Slice."""
    starts, ends = call.items(1, "starts"), call.items(2, "ends")
    axes = call.numbers(3, "axes", range(len(starts)))
    return list(zip(axes, starts, ends, call.numbers(4, "steps", [1] * len(starts)), strict=True))


def static_slice(size: int, start: int, end: int, step: int) -> slice:
    if step < 0 and end >= LARGEST:
        raise UnknownError  # onnxruntime reads this as "to the front", and ONNX as "nothing"
    # Going backwards from before the front, ONNX takes the first element, and Python none.
    return slice(max(start, -size) if step < 0 else start, end, step)


def _broadcast(*shapes: Sequence[Size]) -> Shape:
    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    return [reduce(broadcast, column) for column in columns][::-1]


def _elementwise(call: Call) -> Shape:
    if call.opset < 7:  # the second operand was then fitted to the first
        return call.shape()
    return _broadcast(*map(call.shape, range(len(call.operands))))


def _weight_slot(call: Call) -> int:
    return 3 if call.op_type.startswith("QLinear") else 1


def _matmul(call: Call) -> Shape:
    a, b = call.shape(0), call.shape(_weight_slot(call))
    return _broadcast(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else [])


def _concat(call: Call) -> Shape:
    shapes = list(map(call.shape, range(len(call.operands))))
    columns = list(zip(*shapes, strict=True))
    shape = [min(column, key=_vagueness) for column in columns]
    axis = call.attrs.get("axis", 1)
    shape[axis] = reduce(add, columns[axis])
    return shape


def _vagueness(size: Size) -> float:
    return math.inf if size is None else len(size) if isinstance(size, str) else 0


def _reshape(call: Call) -> Shape:
    wanted, old = call.items(1, "shape"), call.known(0).get("shape")
    shape = list(wanted)
    if old is not None and _means_what_it_says(wanted, old, call.is_nonempty):
        return shape
    for axis, size in enumerate(wanted):
        if size == -1 or (old is not None and old[axis : axis + 1] == [size]):
            continue
        if not is_natural(size):  # it may turn out to be -1
            is_determined = old is not None and None not in (*old, *wanted)
            if -1 in wanted and call.attrs.get("allowzero"):
                continue
            shape[axis] = opaque(old, wanted, call.attrs, axis) if is_determined else None
        elif not call.attrs.get("allowzero") and (old is None or axis < len(old)):
            shape[axis] = nonzero(size, None if old is None else old[axis])
    if -1 in wanted:
        others = [size for size in shape if size != -1]
        shape[wanted.index(-1)] = None if old is None else _remaining(list(old), others)
    return shape


def _means_what_it_says(wanted: Shape, old: Shape, is_nonempty: bool) -> bool:
    """A computed 0 copies the old size of its axis. If that is never 0, the Reshape then fails.

    The exception is a tensor that is empty along a second axis too.
    """
    pairs = zip(wanted, old, strict=False)
    symbols = [size for size in wanted if not is_positive(size)]
    return (
        (is_nonempty or len(symbols) <= 1)
        and len(set(symbols)) == len(symbols)
        and all(size != 0 and is_natural(size) for size in wanted)
        and all(nonzero(new, was) == new or is_positive(was) for new, was in pairs)
        and product(wanted) == product(old)
    )


def _remaining(old: Shape, others: Shape) -> Size:
    for size in list(others):
        if size is not None and size in old and size != 0:
            old.remove(size)
            others.remove(size)
    return divide(product(old), product(others))


def _flatten(call: Call) -> Shape:
    if "shape" not in call.known(0):
        return [None, None]
    shape, axis = call.shape(), call.attrs.get("axis", 1)
    return [product(shape[:axis]), product(shape[axis:])]


def _slice(call: Call) -> Shape:
    shape = call.shape()
    try:
        ranges = slices(call)
    except UnknownError:
        return [None] * len(shape)
    for axis, start, end, step in ranges:
        causes = (shape[axis], start, end, step)
        size = _sliced(*causes)
        shape[axis] = opaque("Slice", causes) if size is None and None not in causes else size
    return shape


def _sliced(size: Size, start: Size, end: Size, step: int) -> Size:
    if isinstance(size, int) and isinstance(start, int) and isinstance(end, int):
        try:
            return len(range(size)[static_slice(size, start, end, step)])
        except UnknownError:
            return None
    if step < 0:
        is_whole = start == -1 and isinstance(end, int) and end < -LARGEST
        return _steps(size, -step) if is_whole else None
    first, last = _position(start, size), _position(end, size)
    return _steps(last if first == 0 else maximum(subtract(last, first), 0), step)


def _position(index: Size, size: Size) -> Size:
    if isinstance(index, int) and abs(index) >= LARGEST:
        return size if index > 0 else 0
    if index == size or is_natural(index):
        return size if index == size else minimum(index, size)
    return maximum(add(size, index), 0) if is_positive(multiply(index, -1)) else None


def _steps(length: Size, step: int) -> Size:
    return divide(add(length, step - 1), step)


def _range(call: Call) -> Shape:
    if "int" not in call.known(0).get("dtype", ""):
        # A length that depends on rounding is left open.
        bounds = [call.known(slot).get("value") for slot in range(3)]
        if not all(isinstance(b, float) and b.is_integer() and abs(b) < 2**23 for b in bounds):
            return [None]
        return [len(range(*(int(bound or 0) for bound in bounds)))]
    (start,), (limit,), (step,) = map(call.items, range(3))
    if not isinstance(step, int) or step == 0:
        return [None]
    length = subtract(limit, start) if step > 0 else subtract(start, limit)
    return [_steps(maximum(length, 0), abs(step))]


def _pad(call: Call) -> Shape:
    shape = call.shape()
    try:
        pads = call.items(1, "paddings" if call.opset < 2 else "pads")
        axes = call.numbers(3, default=range(len(shape)))
    except UnknownError:
        return [None] * len(shape)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        shape[axis] = add(shape[axis], add(before, after))
    return shape


def _split(call: Call) -> list[Shape]:
    shape, axis = call.shape(), call.attrs.get("axis", 0)
    if call.has(1) or "split" in call.attrs:
        sizes = call.items(1, "split")
    else:
        part = _steps(shape[axis], call.results)
        sizes = [part] * call.results
        if "num_outputs" in call.attrs:
            sizes[-1] = subtract(shape[axis], multiply(part, call.results - 1))
    axis = range(len(shape))[axis]
    return [[*shape[:axis], size, *shape[axis + 1 :]] for size in sizes]


def _squeeze(call: Call) -> Shape:
    shape = call.shape()
    listed = call.numbers(1, "axes", default=())
    if listed:
        axes = {range(len(shape))[axis] for axis in listed}
        return [size for axis, size in enumerate(shape) if axis not in axes]
    kept = [size for size in shape if size != 1]
    # An empty list means no axis to ONNX, and all axes of size 1 to onnxruntime.
    is_disputed = kept != shape and (call.has(1) or "axes" in call.attrs)
    if is_disputed or not is_static(shape):
        raise UnknownError
    return kept


def _einsum(call: Call) -> Shape:
    """Sizes of one letter broadcast, as those of the ellipsis do."""
    left, arrow, right = call.attrs["equation"].replace(" ", "").partition("->")
    sizes: dict[str, Size] = {}
    batch: Shape = []
    for slot, term in enumerate(left.split(",")):
        shape = call.shape(slot)
        before, _, after = term.partition("...")
        end = len(shape) - len(after)
        batch = _broadcast(batch, shape[len(before) : end])
        for letter, size in zip(before + after, shape[: len(before)] + shape[end:], strict=True):
            sizes[letter] = broadcast(sizes.get(letter, 1), size)
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in sizes if left.count(letter) == 1))
        if right != right.lower():
            raise UnknownError  # onnxruntime gives no order of capitals to compare with
    before, ellipsis, after = right.partition("...")
    if batch and not ellipsis:
        raise UnknownError
    return [*(sizes[letter] for letter in before), *batch, *(sizes[letter] for letter in after)]


def _attention(call: Call) -> Shape:
    """Of the first result."""
    queries, values = call.shape(0), call.shape(2)
    if len(queries) == 4:
        return [*queries[:3], values[3]]
    head_size = divide(values[2], call.attrs["kv_num_heads"])
    return [*queries[:2], multiply(head_size, call.attrs["q_num_heads"])]


def _reduce(call: Call) -> Shape:
    shape = call.shape()
    keeps_axes = call.attrs.get("keepdims", 1)
    try:
        listed = call.numbers(1, "axes", default=())
    except UnknownError:
        if not keeps_axes:
            raise
        return [None] * len(shape)
    if not listed and call.attrs.get("noop_with_empty_axes"):
        return shape
    axes = {range(len(shape))[axis] for axis in listed or range(len(shape))}
    return _without_axes(shape, axes, keeps_axes)


def _arg_extreme(call: Call) -> Shape:
    shape = call.shape()
    axis = range(len(shape))[call.attrs.get("axis", 0)]
    return _without_axes(shape, {axis}, call.attrs.get("keepdims", 1))


def _without_axes(shape: Shape, axes: set[int], keeps_axes: bool) -> Shape:
    if keeps_axes:
        return [1 if axis in axes else size for axis, size in enumerate(shape)]
    return [size for axis, size in enumerate(shape) if axis not in axes]


def _window(call: Call, shape: Shape) -> Shape:
    """A convolution or a pool."""
    attrs, sizes = call.attrs, call.shape()[2:]
    rank, is_conv = len(sizes), "Conv" in call.op_type
    kernel = attrs.get("kernel_shape") or call.shape(_weight_slot(call))[2:]
    strides, dilations = (attrs.get(key) or [1] * rank for key in ("strides", "dilations"))
    pads, mode = attrs.get("pads") or [0] * 2 * rank, attrs.get("auto_pad", "NOTSET")
    for axis, size in enumerate(sizes):
        reach = add(multiply(subtract(kernel[axis], 1), dilations[axis]), 1)
        room = subtract(add(size, pads[axis] + pads[axis + rank]), reach)
        stride, found = strides[axis], None
        if mode.startswith("SAME"):
            found = _steps(size, stride) if is_conv or dilations[axis] == 1 else None
        elif mode != "NOTSET" and any(pads):
            pass
        elif attrs.get("ceil_mode") and stride > 1:
            # Runtimes differ on a last window that starts in the padding.
            if isinstance(room, int) and isinstance(size, int) and room >= 0:
                last = -(-room // stride)
                found = last + 1 if last * stride < size + pads[axis] else None
        elif is_natural(room) or (stride == 1 and not attrs.get("ceil_mode")) or is_conv:
            found = divide(maximum(add(room, stride), 0), stride)
        if found is None and size is not None and is_static(kernel):
            found = opaque(call.op_type, call.opset, attrs, kernel, axis, size)
        shape[axis + 2] = found
    return shape


def _conv_transpose(call: Call, shape: Shape) -> Shape:
    if call.attrs.get("auto_pad", "NOTSET") == "NOTSET" and "output_shape" not in call.attrs:
        return shape
    return shape[:2] + [None] * (len(shape) - 2)


def _resize(call: Call, shape: Shape) -> Shape:
    old = call.known(0).get("shape") or [None] * len(shape)
    axes, new = call.attrs.get("axes") or range(len(old)), list(old)
    scales = call.attrs.get("scales") or call.known(1 if call.opset < 11 else 2).get("value")
    sizes: Shape = [None] * len(axes)
    if scales and call.attrs.get("coordinate_transformation_mode") != "tf_crop_and_resize":
        sizes = [_scaled(old[axis], scale) for axis, scale in zip(axes, scales, strict=True)]
    elif "items" in call.known(3):
        is_exact = call.attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
        sizes = call.items(3) if is_exact else sizes
    for axis, size in zip(axes, sizes, strict=True):
        new[axis] = size
    return new


def _scaled(size: Size, scale: float) -> Size:
    if not isinstance(size, int):
        return size if scale == 1 or size is None else opaque("Resize", size, scale)
    single, double = np.float32(scale) * np.float32(size), float(np.float32(scale)) * size
    return int(double) if int(single) == int(double) else None


_RULES: dict[str, Callable[[Call], Shape]] = {
    **dict.fromkeys(BROADCASTING, _elementwise),
    **dict.fromkeys(_REDUCING, _reduce),
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg_extreme),
    **dict.fromkeys(("MatMul", "MatMulInteger", "QLinearMatMul"), _matmul),
    "Attention": _attention,
    "Concat": _concat,
    "ConstantOfShape": lambda call: call.items(0),
    "Einsum": _einsum,
    "Expand": lambda call: _broadcast(call.shape(), call.items(1)),
    "Flatten": _flatten,
    "NonZero": lambda call: [len(call.shape()) or None, None],
    "PRelu": _elementwise,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Tile": lambda call: list(map(multiply, call.shape(), call.items(1))),
}
_CORRECTIONS: dict[str, Callable[[Call, Shape], Shape]] = {
    **dict.fromkeys(("AveragePool", "Conv", "LpPool", "MaxPool"), _window),
    **dict.fromkeys(("ConvInteger", "QLinearConv"), _window),
    "ConvTranspose": _conv_transpose,
    "MaxUnpool": lambda call, shape: [None] * len(shape),
    "Resize": _resize,
    "Upsample": _resize,
}
SHAPED = frozenset({*_TRUSTED, *_RULES, *_CORRECTIONS, "Split"})

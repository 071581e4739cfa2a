"""Real and random models keep their outputs."""

import onnx
import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import light_models
from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_optimizer_rules import checked


def test_minilm():
    original = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    result, operators = checked(original, rtol=0)
    assert (operators.count("Gelu"), operators.count("LayerNormalization")) == (6, 13)
    assert operators.count("Attention") == 6
    assert not {"Erf", "ReduceMean", "Softmax"} & set(operators)
    assert result.converted == (11, 23)


@pytest.mark.parametrize("name", light_models.NAMES)
def test_a_light_model(name):
    # Probabilities of a thousand classes would pass any fixed tolerance.
    # The checker would copy up to 570 MB twice more, and onnxruntime validates the model too.
    result, operators = checked(
        light_models.with_weights(name), rtol=1e-3, atol=1e-6, checker=False
    )
    folds = {"densenet121": 59, "inception_v2": 69, "resnet50": 53, "shufflenet": 49}
    assert result.rewrites["fold-batch-norm"] == folds.get(name, 0)
    assert "Dropout" not in operators


# Each block turns matrices X and Y into O, all 4 by 4. `A|B` are operands in either order.
BLOCKS = [
    "O = Identity(X)",
    "O = Dropout(X)",
    "O = Transpose(X)",
    "O_t = Transpose(X) O = Transpose<perm=[1,0]>(O_t)",
    "O = Add(X|Y)",
    "O = Mul(X|same)",
    "O_a, O_b = Split(X) O_c = Identity(O_b) O = Concat<axis=0>(O_c|O_a)",
    "O_m = MatMul(X|Y) O_a = Add(O_m|bias) O = Tanh(O_a)",
    "O_d = Div(X, root) O_e = Erf(O_d) O_a = Add(O_e|one) O_m = Mul(O_a|X) O = Mul(O_m|half)",
    "O_d = Div(X, root) O_e = Erf(O_d) O_a = Add(O_e|one) O_m = Mul(half|Y) O = Mul(O_m|O_a)",
    """O_m = ReduceMean<axes=[AXIS]>(X) O_c = Sub(X, O_m) O_p = Mul(O_c, O_c)
    O_v = ReduceMean<axes=[AXIS]>(O_p) O_e = Add(O_v|half) O_r = Sqrt(O_e) O_n = Div(O_c, O_r)
    O_s = Mul(O_n|same) O = Add(O_s|bias)""",
    """O_u = Unsqueeze(X, first) O_c = Conv<group=4>(O_u, kernel)
    O_n = BatchNormalization(O_c, same, bias, bias, same) O = Squeeze(O_n, first)""",
]
CONSTANTS = """<float root = {1.4142135}, float one = {1}, float half = {0.5}, int64[1] first = {0},
    float[4] bias = {1,2,3,4}, float[4] same = {1,2,3,4}, float[4,1,1] kernel = {1,-1,2,0.5}>"""


@st.composite
def random_models(draw):
    values, body = ["x"], []
    for number in range(draw(st.integers(1, 7))):
        text = draw(st.sampled_from(BLOCKS)).replace(
            "AXIS", draw(st.sampled_from(["-1", "0", "1"]))
        )
        text = text.replace("O", f"v{number}")
        for operand in "XY":
            text = text.replace(operand, draw(st.sampled_from(values[::-1])))
        while "|" in text:
            before, _, after = text.partition("|")
            (head, _, left), (right, _, tail) = before.rpartition("("), after.partition(")")
            text = f"{head}({', '.join(draw(st.permutations([left, right])))}){tail}"
        body.append(text)
        # Inner values too, so that later blocks and outputs reach into the fusions.
        inner = [f"v{number}_{end}" for end in "dnst" if f"v{number}_{end} =" in text]
        values += [*([] if "Conv" in text else inner), f"v{number}"]
    results = dict.fromkeys([values[-1], *draw(st.lists(st.sampled_from(values[1:]), max_size=2))])
    signature = ", ".join(f"float[4,4] {name}" for name in results)
    text = f"g (float[4,4] x) => ({signature}) {CONSTANTS} {{ {' '.join(body)} }}"
    return model(text, opset=draw(st.sampled_from([13, 17])))


@given(random_models())
def test_a_random_model(original):
    _, operators = checked(original, rtol=1e-3, atol=1e-3)
    assert len(operators) <= len(original.graph.node)

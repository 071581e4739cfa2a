"""A rewrite never makes a result share memory that was its own."""

import pytest

from loom import Program

pytestmark = pytest.mark.filterwarnings("ignore:rule .* names the type")
RULES = """
    rule copy: "aten.clone.default" | "Tensor.clone"(x) -> x.
    rule one: "aten.mul.Tensor" | "operator.mul"(x) -> x.
    use "loom/common.loom".
"""


@pytest.mark.parametrize("capture", ["traced", "exported"])
@pytest.mark.parametrize(
    ("results", "copies"),
    [
        ("x.clone(),", 1),
        ("x * 1,", 1),
        ("x.clone().view(-1)[1:],", 1),
        ("self.kept.clone(), x.clone()", 2),
        ("x.exp(), x.exp(), x.exp().t()", 2),
        ("(y := x.clone()), y.t()", 1),
        ("x.clone() + 1, x.clone().sin()", 0),
        ("x.t(), (y := x.exp()), y", 0),
    ],
)
def test_results_share_what_they_shared(results, copies, capture, models, torch):
    from loom.dialects.fx import load

    x, kept = torch.rand(2, 2), torch.rand(2)
    function = eval(f"lambda self, x: ({results})")
    program = getattr(models, capture)(function, *[x] * (capture == "exported"), kept=kept)
    old = (graph := load(program)).to_module()
    Program(RULES).rewrite(graph)
    new = graph.to_module()

    def sharing(module):
        places = [own.untyped_storage().data_ptr() for own in (x, kept, *module(x))]
        return [places.index(place) for place in places]

    torch.testing.assert_close(new(x), old(x))
    assert sharing(new) == sharing(old)
    names = [node.name for node in new.graph.nodes]
    assert sum(name.startswith(("clone", "copied")) for name in names) == copies

"""`Program`: each kind of statement, on small graphs that are written as nested tuples."""

import json
import warnings

import pytest

from loom import Graph, Program
from loom.engine import Runner
from loom.errors import AQLError, ArgumentError, FileError, RewriteError
from tests.support.graphs import build, moved_to, state
from tests.support.random_terms import dag_of
from tests.view.test_recording import titles

X, Y, W, V = "X", "Y", "W", "V"


def graph_of(host, *terms):
    """A term is a type, or a type, operands and perhaps properties. Equal terms are one vertex."""
    ids, vertices, uses = {}, [], {}

    def vertex(term):
        kind, *rest = (term,) if isinstance(term, str) else term
        if repr(term) not in ids:
            props = rest.pop() if rest and isinstance(rest[-1], dict) else {}
            operands = list(map(vertex, rest))
            ids[repr(term)] = len(vertices)
            vertices.append({"_type": kind, **props})
            for slot, source in enumerate(operands):
                uses.setdefault((source, ids[repr(term)]), []).append({"index": slot})
        return ids[repr(term)]

    vertex(("Output", *terms))
    edges = [(*pair, one | {"_also": also} if also else one) for pair, (one, *also) in uses.items()]
    return moved_to(host, build(Graph, vertices, edges))


def terms_of(graph):
    dag = dag_of(graph)

    def term(value):
        if value is None:
            return None
        props, operands = dag[value[0]]
        kind = props["_type"] + f"[{value[1]}]" * bool(value[1])
        others = {key: item for key, item in props.items() if key != "_type"}
        rest = (*map(term, operands), *[others] * bool(others))
        return (kind, *rest) if rest else kind

    (output,) = (node for node in dag.values() if node.props["_type"] == "Output")
    return list(map(term, output.operands))


MATRIX, ROW = (X, {"shape": [2, 3]}), (W, {"shape": [3]})
NORM = """
    pattern square(x): Mul(x, x).
    pattern square(x): Pow(x, c) if c.value == 2.
    pattern uncast(x): Cast(x).
    pattern uncast(x): x.
    rule norm: Sqrt(ReduceSum(square(uncast(x))) as s) -> ReduceL2(x) {attrs: s.attrs}."""
AXIS = {"attrs": {"axis": 1}}
CUBE = ("Sqrt", ("ReduceSum", ("Pow", X, ("Constant", {"value": 3}))))
EXAMPLES = {
    "commutative": (
        "commutative Add, Mul. rule silu: Mul(x, Sigmoid(x)) -> Swish(x).",
        [("Mul", ("Sigmoid", X), X), ("Mul", X, ("Sigmoid", Y))],
        [("Swish", X), ("Mul", X, ("Sigmoid", Y))],
    ),
    "commutative, with an absent operand": (
        "commutative Add. rule r: Add(Neg(x), y, z?) -> Sub(y, x, z).",
        [("Add", Y, ("Neg", X))],
        [("Sub", Y, X)],
    ),
    "a chain, to a fixed point": (
        "rule twice: Neg(Neg(x)) -> x.",
        [("Neg", ("Neg", ("Neg", ("Neg", ("Neg", X)))))],
        [("Neg", X)],
    ),
    "a computed value": (
        """rule transposes: Transpose(Transpose(x) as inner) as outer
           -> Transpose(x) {perm: [inner.perm[i] for i in outer.perm]}.""",
        [("Transpose", ("Transpose", X, {"perm": [1, 0, 2]}), {"perm": [2, 0, 1]})],
        [("Transpose", X, {"perm": [2, 1, 0]})],
    ),
    "a condition, and a count of uses": (
        "rule gemm: Add(MatMul(x, w) {@uses: 1}, b) if len(x.shape) == 2 -> Gemm(x, w, b).",
        [
            ("Add", ("MatMul", MATRIX, W), Y),
            ("Add", ("MatMul", ROW, W), Y),
            ("Add", *[("MatMul", MATRIX, V)] * 2),
        ],
        [
            ("Gemm", MATRIX, W, Y),
            ("Add", ("MatMul", ROW, W), Y),
            ("Add", *[("MatMul", MATRIX, V)] * 2),
        ],
    ),
    "plain AQL": (
        "rule fuse: m {matmul} => r {relu} -> f {dense, rewire_in: m, rewire_out: r}.  # AQL",
        [("relu", ("matmul", X, W))],
        [("dense", X, W)],
    ),
    "named patterns": (
        NORM,
        [
            ("Sqrt", ("ReduceSum", ("Mul", X, X), AXIS)),
            ("Sqrt", ("ReduceSum", ("Pow", ("Cast", Y), ("Constant", {"value": 2.0})), AXIS)),
            CUBE,
        ],
        [("ReduceL2", X, AXIS), ("ReduceL2", Y, AXIS), CUBE],
    ),
    "starred operands": (
        "rule flatten: Sum(Sum(*xs) {@uses: 1}, *ys) -> Sum(*xs, *ys).",
        [("Sum", ("Sum", ("Sum", X, Y), X), W)],
        [("Sum", X, Y, X, W)],
    ),
    "an optional operand": (
        "rule conv: Conv(x, w?, b) -> Fused(x, w, b) {plain: w is None}.",
        [("Conv", X, W, Y)],
        [("Fused", X, W, Y, {"plain": False})],
    ),
    "an absent operand": (
        "rule conv: Conv(x, b?) -> Fused(b, x) {plain: b is None}.",
        [("Conv", X)],
        [("Fused", None, X, {"plain": True})],
    ),
    "either type, any operand, and a quoted type": (
        'rule r: Div | "aten.mul"(a, _) -> "aten.scale"(a).',
        [("Div", X, Y), ("aten.mul", Y, X), ("Div", X, Y, W)],
        [("aten.scale", X), ("aten.scale", Y), ("Div", X, Y, W)],
    ),
    "several roots and outputs": (
        """rule siblings: MatMul(x, v {V}), MatMul(x, w {W})
           -> (Split(MatMul(x, Concat(v, w))) as s)[0], s[1].""",
        [("MatMul", X, W), ("MatMul", X, V)],
        [(kind, ("MatMul", X, ("Concat", V, W))) for kind in ("Split[1]", "Split")],
    ),
    "a match that would close a cycle": (
        "rule siblings: F(x, v), G(x, w) -> (Both(x, v, w) as s)[0], s[1].",
        [("G", X, ("H", ("F", X, V)))],
        [("G", X, ("H", ("F", X, V)))],
    ),
    "unless": (
        "rule r: Neg(x) unless Abs(x) -> Minus(x).",
        [("Neg", X), ("Abs", X), ("Neg", Y)],
        [("Neg", X), ("Abs", X), ("Minus", Y)],
    ),
    "a value that cannot be computed": (
        "rule r: F(x) as f -> G(x) {k: 6 // f.k}.",
        [("F", X, {"k": 0}), ("F", X, {"k": 2})],
        [("F", X, {"k": 0}), ("G", X, {"k": 3})],
    ),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_statement_does_what_it_says(host, name):
    text, before, after = EXAMPLES[name]
    graph = graph_of(host, *before)
    result = Program(text).rewrite(graph)
    assert terms_of(graph) == after
    assert (result.converged, result["modified"]) == (True, before != after)


def types(graph):
    return sorted(graph.pmap[vertex]["_type"] for vertex in graph.vertices)


def test_an_operator_stays_while_it_has_users_and_a_variable_always(host):
    graph = graph_of(host, ("F", ("G", X), Y), ("G", X), ("F", ("G", W), V))
    result = Program("rule r: F(G(x), y) -> H(x).").rewrite(graph)
    assert types(graph) == ["G", "H", "H", "Output", V, W, X, Y]
    assert result.rules["r"].matches == 2


def test_a_vertex_that_is_both_an_operator_and_a_variable_stays():
    graph = graph_of(Graph, ("F", ("G", X), ("G", X)))
    Program("rule r: F(G(x), y) -> x.").rewrite(graph)
    assert types(graph) == ["G", "Output", X]


def test_equal_subterms_are_merged_level_by_level(host):
    graph = graph_of(host, *(("Abs", ("Neg", X, {"copy": copy})) for copy in range(3)))
    same = """rule same: _(*xs) as a, _(*xs) as b
        if len(xs) > 0 and a < b and a._type == b._type -> a, a."""
    Program(same).rewrite(graph)
    assert types(graph) == ["Abs", "Neg", "Output", X]
    assert terms_of(graph) == [("Abs", ("Neg", X, {"copy": 0}))] * 3


def test_rules_apply_in_file_order():
    graph = graph_of(Graph, ("F", X))
    Program("rule first: F(x) -> G(x). rule second: F(x) -> H(x).").rewrite(graph)
    assert terms_of(graph) == [("G", X)]


def test_a_file_uses_others_from_its_own_folder(tmp_path):
    (tmp_path / "square.loom").write_text("pattern square(x): Mul(x, x).")
    (tmp_path / "main.loom").write_text('use "square.loom".\nrule r: Sqrt(square(x)) -> Abs(x).')
    graph = graph_of(Graph, ("Sqrt", ("Mul", X, X)))
    Program.read(tmp_path / "main.loom").rewrite(graph)
    assert terms_of(graph) == [("Abs", X)]
    with pytest.raises(FileError, match=r"absent\.loom"):
        Program.read(tmp_path / "absent.loom")


def test_a_mistake_is_reported_when_the_text_is_read():
    with pytest.raises(AQLError, match="'y' is not bound") as caught:
        Program("rule fine: F(x) -> x.\nrule r: F(x) -> G(y).")
    assert (caught.value.line, caught.value.column) == (2, 19)


def test_parameters_are_needed_even_where_nothing_matches():
    program, graph = Program("rule r: F(x) as f if f.k > $least -> x."), graph_of(Graph, X)
    with pytest.raises(ArgumentError, match="least"):
        program.rewrite(graph)
    graph = graph_of(Graph, ("F", X, {"k": 1}), ("F", Y, {"k": 3}))
    program.rewrite(graph, {"least": 2})
    assert terms_of(graph) == [("F", X, {"k": 1}), Y]


def test_rules_that_never_settle_are_undone_and_named(host, monkeypatch):
    monkeypatch.setattr("loom.engine.convergence.MAX_ROUNDS", 4)
    before = state(graph := graph_of(host, ("F", X), ("Once", Y)))
    with pytest.raises(RewriteError, match=r"still fire: (a, b|b, a)\."):
        Program("rule once: Once(x) -> x. rule a: F(x) -> G(x). rule b: G(x) -> F(x).").rewrite(
            graph
        )
    assert state(graph) == before


def test_rules_that_multiply_are_stopped_long_before_memory_runs_out():
    before = state(graph := graph_of(Graph, ("F", X)))
    with pytest.raises(RewriteError, match="still fire: grow"):
        Program("rule grow: F(x) -> G(F(x), F(x)).").rewrite(graph)
    assert state(graph) == before


def test_max_iterations_keeps_the_work_and_warns():
    graph = graph_of(Graph, ("F", X))
    with pytest.warns(RuntimeWarning, match="still fire: grow"):
        result = Program("rule grow: F(x) -> G(F(x)).").rewrite(graph, max_iterations=2)
    assert (result.converged, terms_of(graph)) == (False, [("G", ("G", ("F", X)))])


def test_a_type_that_is_nearly_the_graphs_gives_a_warning(host):
    graph = graph_of(host, ("MatMul", X, W))
    with pytest.warns(UserWarning, match=r"rule 'r' \(line 2\).*'Matmul'.*did you mean 'MatMul'"):
        Program("\nrule r: Matmul(x, w) -> x.").rewrite(graph)
    with warnings.catch_warnings(action="error"):
        Program("rule r: Softmax(x) -> x.").rewrite(graph)


def test_functions_see_only_the_rows_that_passed_all_else(host):
    asked, folded = [], []
    functions = {
        "is_odd": lambda k: asked.append(k) or k % 2 == 1,
        "fold": lambda k: folded.append(k) or -k,
    }
    graph = graph_of(host, *(("F", X, {"k": k}) for k in range(6)), ("F", X, Y, {"k": 7}))
    text = "rule r: F(x) as f if is_odd(f.k) and f.k > 2 -> G(x) {k: fold(f.k)}."
    Program(text, functions).rewrite(graph)
    assert (set(asked), sorted(folded)) == ({3, 4, 5}, [3, 5])
    assert terms_of(graph)[3:6] == [("G", X, {"k": -3}), ("F", X, {"k": 4}), ("G", X, {"k": -5})]


def test_functions_do_not_see_the_rows_that_unless_refuses():
    asked = []
    graph = graph_of(Graph, ("F", X, {"k": 1}), ("F", Y, {"k": 2}), ("Keep", X))
    text = "rule r: F(x) as f if ask(f.k) unless Keep(x) -> x."
    Program(text, {"ask": lambda k: asked.append(k) or True}).rewrite(graph)
    assert asked == [2]


def test_a_runner_keeps_snapshots_of_a_programs_rules(host, tmp_path):
    runner, graph = Runner(snapshot=True), graph_of(host, ("Neg", ("Neg", ("F", X))))
    for rule in Program("rule twice: Neg(Neg(x)) -> x. rule f: F(x) -> G(x).").rules:
        runner.add_rule(rule)
    runner.execute(graph)
    assert titles(runner, tmp_path) == ["original #0", "twice #1", "f #2"]
    assert terms_of(graph) == [("G", X)]


HOSTILE = [
    "'; DROP TABLE _loom.vertex; --",
    '__import__("os").getpid()',
    "{0} ${x} $1 ? %s \\ \0 */",
    'f"{x.name}"',
]


@pytest.mark.parametrize("text", HOSTILE)
def test_text_in_properties_and_rules_stays_text(host, text):
    quoted = json.dumps(text)
    leaf = (text, {"name": text, text: 1})
    graph = graph_of(host, ("F", leaf), ("F", X))
    rule = f"""rule r: F({quoted}() as x) if x.name == {quoted} == $text and x[{quoted}] == 1
        -> G(x) {{name: f"<{{x.name}}>" + {quoted}}}."""
    Program(rule).rewrite(graph, {"text": text})
    assert terms_of(graph) == [("G", leaf, {"name": f"<{text}>{text}"}), ("F", X)]

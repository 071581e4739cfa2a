"""Requests for a `match` over many graphs, and the rows that each graph gives alone."""

from random import Random

from loom import Graph
from loom.engine import IsoMatchPolicy, Processor
from tests.support.graphs import build
from tests.support.random_terms import graph_of, random_dag

VALUES = [2, 2.0, "2", True, None, (1.0, "é"), {"b": 1, "a": 2.0}, float("inf"), 2**70, "'$"]
BLOB = {"_type": "V", "k": b"2", "blob": True}

REQUESTS = [
    ("a {A} => b", {"where": "a.k + $more == b.k", "params": {"more": 1}}),
    ("a => b; c => b", {"where": "a.k >= c.k", "induced": False, "max_n": 25}),
    ("a {B} =>+ b", {"where": "a.k == b.k", "unless": "_(a, a)"}),
    ("A | B(x, y?) {@uses < 2}", {"unless": "x => z {C}"}),
    ("_(x, *xs) as r", {"where": "[v.k for v in xs] != [1] and len(xs) < 2"}),
    ("_(*xs) as a, _(*xs) as b", {"where": "len(xs) > 0 and a._type == b._type"}),
    ("v {V}", {"where": "v.k.b is None and v.k != [1, 'é'] and not v.blob and str(v.k) != '2'"}),
    (
        "v {V}",
        {
            "where": "(v.k[0] * 3 == 3 and str(v.k[0]) == '1.0' or list(v.k) == ['b', 'a'])"
            " and not v.blob"
        },
    ),
    ("v {V}", {"where": "not v.blob and (v.k is None or v.k > 2 ** 69)"}),
    ("Use(x) as u", {"where": "str(x.size) == u.expects and x.name == 'split'"}),
    ("Use(_)", {}),
    ("Relu(x)", {"max_n": 4}),
    ("Relu(x) as r", {"where": "r.domain is not None and $opset > 11", "graphs": ["11", "17"]}),
]


def sample_graphs():
    graphs = {f"dag {n}": graph_of(Graph, random_dag(Random(n)), Random(n)) for n in range(6)}
    graphs["values"] = build(Graph, ["V", *({"_type": "V", "k": value} for value in VALUES), BLOB])
    split = {"name": "split", "size": 1, "_results": [{"size": 1}, {"size": 2.0}]}
    uses = [{"_type": "Use", "expects": text} for text in ("1", "2.0", "1")]
    edges = [(0, 1), (0, 2, {"output": 1}), (0, 3, {"output": 1})]
    graphs["outputs"] = build(Graph, [split, *uses], edges, _output_keys=["size"])
    graphs["no output keys"] = build(Graph, [split, *uses], edges)
    relus = ["Input", {"_type": "Relu", "domain": ""}, {"_type": "Relu", "domain": "custom"}]
    for name, own in {
        "11": {"opset": 11},
        "plain": {"_type": "plain"},
        "17": {"opset": 17},
    }.items():
        graphs[name] = build(Graph, relus, [(0, 1), (0, 2)], **{"_type": "onnx", **own})
    return graphs


def one_by_one(graphs, /, select, induced=True, max_n=0, **options):
    chosen = options.pop("graphs", graphs)
    processor = Processor(IsoMatchPolicy(induced=induced), snapshot=False)
    rows = [
        {"_graph": name, **row}
        for name in chosen
        for row in processor.match(graphs[name], select, **options).to_pylist()
    ]
    return rows[: max_n or None]

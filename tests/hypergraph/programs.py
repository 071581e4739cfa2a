"""Programs from text: `"a b | n = neg b; z = add a n | z"`."""

import operator

from loom.dialects.hypergraph import HypergraphRule, OpenHypergraph

OPERATIONS = {**vars(operator), "f": lambda x: 3 * x + 1, "g": lambda x: x - 7}


def program(text):
    graph, nodes = OpenHypergraph(), {}

    def named(names):
        nodes.update({n: graph.new_node("int") for n in dict.fromkeys(names) if n not in nodes})
        return [nodes[name] for name in names]

    sources, body, targets = text.split("|")
    graph.sources = named(sources.split())
    for line in filter(str.strip, body.split(";")):
        outs, (label, *ins) = map(str.split, line.split("="))
        graph.new_edge(label, named(ins), named(outs))
    graph.targets = named(targets.split())
    return graph


def rule(lhs, rhs):
    return HypergraphRule("rule", program(lhs), program(rhs))


def random_program(rng, size, inputs=2, outputs=2):
    names, lines = [f"v{i}" for i in range(inputs)], []
    for _ in range(size):
        label = rng.choice(["neg", "neg", "add", "add", "f", "g"])
        operands = rng.choices(names[-3:], k=2 if label == "add" else 1)
        names.append(f"v{len(names)}")
        lines.append(f"{names[-1]} = {label} {' '.join(operands)}")
    rng.shuffle(lines)
    targets = rng.choices(names[-3:], k=outputs)
    return program(f"{' '.join(names[:inputs])} | {';'.join(lines)} | {' '.join(targets)}")


ADD_NEG = ("x y | n = neg y; z = add x n | z", "x y | z = sub x y | z")
NEG_NEG = ("x | n = neg x; z = neg n | z", "x | | x")
DOUBLE = ("x | z = add x x | z", "x | z = double x | z")
PAIR = ("x y | p = f x; q = g y | p q", "x y | p q = fg x y | p q")
OPERATIONS |= {"double": lambda x: 2 * x, "fg": lambda x, y: (3 * x + 1, y - 7)}

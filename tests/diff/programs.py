"""Seeded random programs, and edits of them. A program is a dict of nodes."""

from typing import NamedTuple

from loom import Graph
from loom.diff.compare import compare
from loom.diff.structure import structure_of


class Node(NamedTuple):
    type: str
    size: int
    operands: tuple


def layered(random, layers):
    """Equal layers of equal heads, which may all read one mask. Operands have lower keys."""
    program = {0: Node("Input", 0, ()), 1: Node("Input", 1, ())}

    def add(kind, *operands):
        program[len(program)] = Node(kind, 0, operands)
        return len(program) - 1

    steps = [
        (random.choice("ABC"), random.choice(["one", "one", "weight", "mask", "earlier"]))
        for _ in range(random.randint(1, 5))
    ]
    heads, has_residual, last = random.choice([1, 1, 2, 4]), random.random() < 0.5, 0
    for _ in range(layers):
        ends = []
        for _ in range(heads):
            values = [last]
            for kind, second in steps:
                others = {"one": [], "mask": [1], "earlier": values[-2:-1]}.get(second)
                values.append(add(kind, values[-1], *([add("W")] if others is None else others)))
            ends.append(values[-1])
        last = add("Join", *ends, *[last] * has_residual)
    add("Output", last)
    return program


def tangled(random, count):
    program = {}
    for key in range(count):
        operands = (
            random.choices(range(max(0, key - 12), key), k=random.randint(1, 3)) if key else ()
        )
        program[key] = Node(random.choice("ABC"), 0, tuple(operands))
    return program


def disguised(random, program):
    """As a graph with random names, IDs and order of edges."""
    ids = dict(zip(program, random.sample(range(3 * len(program)), len(program)), strict=True))
    vertices = [
        {"id": ids[key], "_type": node.type, "size": node.size, "name": f"n{random.random()}"}
        for key, node in program.items()
    ]
    edges = [
        {"src": ids[operand], "dst": ids[key], "index": index}
        for key, node in program.items()
        for index, operand in enumerate(node.operands)
    ]
    random.shuffle(edges)
    return Graph.from_arrow(vertices, edges)


def difference(old, new, ignore=()):
    structures = structure_of(old), structure_of(new)
    for structure in structures:
        structure.ignore(ignore)
    return compare(*structures)


def users(program, key):
    return [other for other, node in program.items() if key in node.operands]


# Each edit changes the program at a vertex with operands, and says how many vertices it touched.


def resize(random, program, key):
    program[key] = program[key]._replace(size=program[key].size + 7)
    return 1


def swap(random, program, key):
    program[key] = program[key]._replace(operands=program[key].operands[::-1])
    return 1


def rewire(random, program, key):
    source = random.choice([other for other in program if other < key])
    program[key] = program[key]._replace(operands=(source, *program[key].operands[1:]))
    return 1


def insert(random, program, key):
    first, *rest = program[key].operands
    program[new := (first + key) / 2 + random.random() / 1000] = Node("A", 0, (first,))
    program[key] = program[key]._replace(operands=(new, *rest))
    return 2


def bypass(random, program, key):
    source, readers = program.pop(key).operands[0], users(program, key)
    for reader in readers:
        operands = tuple(source if own == key else own for own in program[reader].operands)
        program[reader] = program[reader]._replace(operands=operands)
    return 1 + len(readers)


def fuse(random, program, key):
    first, *rest = program[key].operands
    program[key] = Node("Fused", 0, (*program[first].operands, *rest))
    if not users(program, first):
        del program[first]
    return 3 + len(users(program, key))


EDITS = [resize, swap, rewire, insert, bypass, fuse]

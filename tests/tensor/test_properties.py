"""Projections against enumeration, and rewritten programs against the originals."""

from itertools import product

import numpy as np
from hypothesis import given

from loom.dialects.tensor import DEVICE, INDEX, OrderExternals, Projection, Shard
from loom.dialects.tensor._extensions import Box
from loom.dialects.tensor._project import project
from tests.support.budget import random_cases
from tests.support.strategies import randoms
from tests.tensor.programs import Program, polysig, simplify


def random_projection(random, steps):
    """With its index, and the cells that each index point touches."""
    rank, dimensions = random.randint(1, 2), random.randint(1, 3)
    matrix = np.array([random.choices(steps, k=dimensions) for _ in range(rank)])
    block = random.choices([1, 1, 2], k=rank)
    start = [random.randint(-2, 2) for _ in range(dimensions)]
    index = Box(start=start, end=[low + random.randint(1, 3) for low in start])
    cells = {
        point: [matrix @ point + corner for corner in np.ndindex(*block)]
        for point in product(*map(range, index.start, index.end))
    }
    return matrix, block, index, cells


@given(randoms)
def test_a_projected_box_is_the_least_that_holds_every_point(random):
    for _ in range(10):
        matrix, block, index, cells = random_projection(random, range(-3, 4))
        offset = [random.randint(-5, 5) for _ in block]
        touched = np.concatenate(list(cells.values())) + offset
        box = project(Projection(matrix=matrix.tolist(), shape=block, offset=offset), index, block)
        assert (box.start, box.end) == (touched.min(0).tolist(), (touched.max(0) + 1).tolist())


@given(randoms)
def test_a_result_is_valid_if_and_only_if_its_blocks_cover_it_once(random):
    for _ in range(20):
        matrix, block, index, cells = random_projection(random, [0, 0, 0, 1, -1, 2, -2, 3])
        used = matrix.any(0)  # points that differ only in a reduction share their block
        touched = np.concatenate(list({tuple(used * p): c for p, c in cells.items()}.values()))
        offset = -touched.min(0)
        counts = np.zeros(touched.max(0) + offset + 1, int)
        np.add.at(counts, tuple((touched + offset).T), 1)
        signature = polysig("ijk"[: len(used)], [], [(matrix.tolist(), block, offset.tolist())])
        try:
            Program().apply("f", signature, [], counts.shape, ext={INDEX: index})
            accepted = True
        except ValueError as error:
            assert "gaps or overlap" in str(error)
            accepted = False
        assert accepted == (counts == 1).all()


def grow(p, random, tensors):
    """Add one operation, and give its results."""
    x = random.choice(tensors)
    rows, columns = shape = p.shape(x)
    match random.randrange(9):
        case 0:
            other = random.choice([t for t in tensors if p.shape(t) == shape])
            return p.apply("sub", "i j, i j -> i j", [x, other], shape)[1:]
        case 1:
            return p.apply("matmul", "i k, k j -> i j", [x, p.input(columns, 3)], [rows, 3])[1:]
        case 2:
            return p.apply("split", "i j -> i j, i j", [x], shape, shape)[1:]
        case 3:
            sides = [([[1, 0], [0, 1]], [1, 1]), ([[-1, 0], [0, 1]], [1, 1], [rows - 1, 0])]
            random.shuffle(sides)
            return p.apply("flip", polysig("ij", sides[:1], sides[1:]), [x], shape)[1:]
        case 4 | 5:
            start, end = zip(
                *(sorted(random.choices(range(n + 1), k=2)) for n in shape), strict=True
            )
            return [p.slice(x, start, end), p.slice(x, [start[0], 0], shape)]
        case 6 | 7:
            axis = random.randrange(2)
            fitting = [t for t in tensors if p.shape(t)[1 - axis] == shape[1 - axis]]
            return [p.concat(random.choices(fitting, k=random.randint(1, 3)), axis)]
    return p.effect([x], shape)[1:]


def observe(p):
    calls = []

    def effect(operation, x):
        calls.append((operation.id, x[0].tolist()))
        return x[0] + len(calls)

    return p.run(effect=effect, flip=lambda _, x: x[0][::-1]), calls


@random_cases(stored=0.03, others=0.3)
def test_rewriting_keeps_the_outputs_and_the_external_calls(host, random):
    p = Program(host())
    tensors = [p.input(random.randint(2, 7), random.randint(2, 4))]
    for _ in range(10):
        tensors += grow(p, random, tensors[-4:])
    p.output(*{tensors[-1], *random.sample(tensors, 2)})
    operations = [operation.id for operation in p.operations()]
    for _ in range(2):
        p.happens_before(*sorted(random.sample(operations, 2)))
    expected = observe(p)
    OrderExternals().apply(p)
    for dimension in random.sample("ij", random.randint(1, 2)):
        Shard(dimension, random.randint(2, 3)).apply(p)
    assert observe(p) == expected
    simplify(p)
    for operation in p.operations():
        p.set_extension(operation.id, DEVICE, random.choice("abc"))
    assert observe(p) == expected

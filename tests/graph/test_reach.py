"""Components are the same before SciPy is loaded as after."""

import sys

import numpy as np
import pytest

from loom.graph.reach import components


@pytest.mark.parametrize("has_cycle", [False, True])
def test_components_before_scipy_is_loaded(monkeypatch, has_cycle):
    monkeypatch.delitem(sys.modules, "scipy.sparse.csgraph", raising=False)
    sources, targets = np.array([3, 3, 0, 2, 1]), np.array([0, 0, 2, 1, 0 if has_cycle else 4])
    numbers = components(5, sources, targets)
    assert (numbers[sources] <= numbers[targets]).all()
    assert len(set(numbers.tolist())) == (3 if has_cycle else 5)

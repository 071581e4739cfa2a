import numpy as np
import pytest

from loom.graph.bulk import sorted_rows


@pytest.mark.parametrize("width", [1, 3, 9])
@pytest.mark.parametrize("scale", [0, 1, 2**20, 2**59])
def test_rows_come_in_the_order_of_tuples_however_many_fit_in_a_word(width, scale):
    rows = np.random.default_rng(0).integers(0, 5, (300, width)) * scale
    columns = sorted_rows([np.array(column) for column in rows.T])
    assert np.transpose(columns).tolist() == sorted(rows.tolist())


@pytest.mark.parametrize("width", [2, 8])
def test_many_narrow_rows_with_ties_are_sorted_and_widened(width):
    rows = np.random.default_rng(0).integers(0, 7, (250_000, width), np.int32) * 100_003
    rows[:, 1] = rows[:, 0]
    columns = sorted_rows(list(rows.T))
    assert {column.dtype for column in columns} == {np.dtype(np.int64)}
    assert np.array_equal(np.transpose(columns), rows[np.lexsort(rows.T[::-1])])

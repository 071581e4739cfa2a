import numpy as np
import pytest

from loom.graph.bulk import sorted_rows


@pytest.mark.parametrize("width", [1, 3, 9])
@pytest.mark.parametrize("scale", [0, 1, 2**20, 2**59])
def test_rows_come_in_the_order_of_tuples_however_many_fit_in_a_word(width, scale):
    rows = np.random.default_rng(0).integers(0, 5, (300, width)) * scale
    columns = sorted_rows([np.array(column) for column in rows.T])
    assert np.transpose(columns).tolist() == sorted(rows.tolist())

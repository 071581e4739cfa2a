"""The reader of cells agrees with Python's own."""

import csv
import io
from random import Random

from loom.graph.files.sheet import Sheet


def test_rows_and_faults_agree_with_the_csv_module():
    random = Random(0)
    pieces = ["a", "é", " ", ",", ",", '"', '""', '"x,\ny"', "\n", "\n", "\r\n", "\r"]
    for _ in range(1000):
        text = "".join(random.choices(pieces, k=random.randrange(14)))
        sheet, expected, fault = Sheet(text, ","), [], None
        try:
            for row in csv.reader(io.StringIO(text, newline=""), strict=True):
                expected.append(row)
        except csv.Error:
            fault = len(expected) + 1
        assert sheet.misquoted_row() == fault, text
        if fault is None and text:
            width = random.randint(1, 3)
            assert sheet.rows(width) == [row or [""] * width for row in expected], text
            assert sheet.first_row() == next(filter(None, expected), []), text

"""Expressions give Python's results on Spark too."""

import re
from random import Random

import pyarrow as pa
import pytest

from loom.compile.expressions.spark_spellings import SPARK
from tests.support.random_expressions import compiled, differences, random_rows

TEXTS = [
    *("a + b", "a * b", "a // b", "a % b", "a ^ b", "int(a)", "round(a)", "sum(a)"),
    *("a == b", "a < b", "a in b", "a[b]", "a[b::c]", "a[-1].k", "sorted(a)", "range(a, b)"),
    *("[i for i in a if i != b]", 'f"{a}_{b:03d}"', "a + '${x}\\\\\\'; --'"),
]


def check(spark, text, rows):
    sql, columns = compiled(text, rows, SPARK)
    spark.createDataFrame(pa.table(columns)).createOrReplaceTempView("given")
    results = [tuple(row)[1:] for row in sorted(spark.sql(sql).collect())]
    assert list(differences(text, rows, results)) == []


@pytest.mark.parametrize("text", TEXTS)
def test_an_expression_agrees_with_python(spark, text):
    # Some operations end at 64 bits on Spark.
    rows = [
        row for row in random_rows(Random(text), 300) if not re.search(r"\d{19}|e\+38", str(row))
    ]
    check(spark, text, rows)


def test_long_values_do_not_overflow_javas_patterns(spark):
    rows = [{"a": value, "b": value} for value in (["x\n"] * 3000, "é" * 20_000)]
    check(spark, "a == b", rows)

import pytest


@pytest.fixture(scope="session")
def open_corpus(spark):
    from loom.sql.spark import SparkCorpus

    return lambda path: SparkCorpus(spark, path)

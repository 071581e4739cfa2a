import pytest

from loom import Database


@pytest.fixture
def db():
    with Database() as database:
        yield database


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graphs.duckdb"

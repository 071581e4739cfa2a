"""The hosts that the suite runs over, and the optional packages that it compares with."""

import importlib
import itertools
import os
import shutil
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

# A shell starts a background job with Ctrl-C ignored, and tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "loom",
    max_examples=int(os.environ.get("LOOM_EXAMPLES", "40")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.load_profile("loom")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all that needs Spark, and one PyTorch, so that each starts once."""
    for item in items:
        for name in {"spark", "torch"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(name))


def _optional(name):
    """Import a package that pip alone cannot install. In CI, leaving its tests out is an error."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name} cannot be imported: {error}")


@pytest.fixture(scope="session")
def tool():
    """Runs one of LLVM's programs, and gives what it reports."""
    from tests.support.llvm_tools import run_llvm_tool  # after its asserts are registered

    return lambda name, *arguments: run_llvm_tool(name, *arguments).stderr


@pytest.fixture(scope="session")
def heterograph():
    return _optional("heterograph")


@pytest.fixture(scope="session")
def qgraph(heterograph):
    return _optional("heterograph.query.qgraph").QGraph


@pytest.fixture(scope="session")
def graphite(heterograph):
    return _optional("graphite")


@pytest.fixture(scope="session")
def torch():
    return _optional("torch")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A real Spark on loopback, set for small data."""
    sessions = _optional("pyspark.sql").SparkSession
    if not shutil.which("java"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Spark needs Java 17 on PATH")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # Else each broadcast takes a page of 32 MB, and each query's plan is kept.
        "spark.buffer.pageSize": "1m",
        "spark.sql.ui.retainedExecutions": "1",
        "spark.sql.ui.explainMode": "simple",
        "spark.ui.retainedJobs": "10",
        "spark.ui.retainedStages": "10",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.subexpressionElimination.enabled": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    session = sessions.builder.master("local[2]").config(map=settings).getOrCreate()
    # Spark takes over Ctrl-C, and later tests in this process expect Python's handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield session
    session.stop()


@pytest.fixture(scope="session", params=["Graph", "HGraph", "stored"])
def host(request):
    """A function that makes an empty graph, once for each kind of host.

    That for stored graphs also takes a graph to store.
    """
    if request.param == "HGraph":
        return request.getfixturevalue("heterograph").HGraph
    loom = importlib.import_module("loom")
    if request.param == "Graph":
        return loom.Graph
    database = loom.Database()
    request.addfinalizer(database.close)
    names = (f"graph {number}" for number in itertools.count())
    return lambda graph=None: database.add(next(names), loom.Graph() if graph is None else graph)


@pytest.fixture
def processor():
    return importlib.import_module("loom.engine").Processor(snapshot=False)

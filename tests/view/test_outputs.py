"""`render`, `view` and the `WebView`."""

import inspect
import threading
import time
from http.client import HTTPConnection
from xml.etree import ElementTree

import pytest

from loom import Graph, LoomError
from tests.view.steps import chain, replace


def texts(svg):
    return sorted(text.text for text in ElementTree.fromstring(svg).findall(".//{*}text"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"vs": [1, 2], "estyle": {"label": lambda graph, edge: str(edge[0])}},
        {"induced": False, "estyle": {"label": "edge"}},
        {"vstyle": {"#label": lambda graph, vertex, label: f"{{{label}|{{<p>a|b}}}}"}},
        {"vstyle": {"shape": "box", "label": "<<b>bold</b>>"}},
        {
            "gstyle": {"nclusters": 2, "cluster": lambda graph, index: {"label": f"c{index}"}},
            "vstyle": {"cluster": lambda graph, vertex: vertex // 2},
        },
    ],
)
def test_render_draws_what_hgraph_does(heterograph, options):
    ours, theirs = (chain(h, 4).render(pipe=True, **options) for h in (Graph, heterograph.HGraph))
    assert texts(ours) == texts(theirs)


@pytest.mark.parametrize("name", ["render", "view"])
def test_the_parameters_are_hgraphs(heterograph, name):
    ours, theirs = (inspect.signature(getattr(h, name)) for h in (Graph, heterograph.HGraph))
    assert list(ours.parameters) == list(theirs.parameters)


def test_render_writes_files_and_refuses_bad_arguments(tmp_path):
    graph = chain(Graph, 2)
    assert graph.render(filename=tmp_path / "a.svg") == str(tmp_path / "a.svg")
    assert texts((tmp_path / "a.svg").read_bytes()) == ["Op0", "Op1"]
    for options in {"vs": [9]}, {"format": "nope"}, {"colour": 1}, {"filename": tmp_path / "x/y"}:
        with pytest.raises(LoomError):
            graph.render(**{"filename": tmp_path / "b"} | options)


def test_a_browser_is_opened_only_without_a_path(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("webbrowser.open", lambda url: opened.append(url) or True)
    chain(Graph, 2).view(path=tmp_path / "a.html")
    written = chain(Graph, 2).view()
    assert opened == [written.as_uri()]
    assert written.read_bytes() == (tmp_path / "a.html").read_bytes()


def test_the_webview_is_real_and_local(heterograph, monkeypatch):
    from heterograph.webview import WebView

    viewer = replace(chain(Graph, 4), 1).webview
    chain(heterograph.HGraph, 2).view(viewer=viewer, title="more")
    assert isinstance(viewer, WebView)
    assert viewer.titles == ["before", "after", "more"]
    assert {rule.rule for rule in viewer.web_app.url_map.iter_rules()} == {"/", "/shutdown"}
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="only"):
        patch.setattr("loom.engine.snapshots.webview.make_server", None)
        viewer.run(host="0.0.0.0")

    thread = threading.Thread(target=viewer.run, kwargs={"port": 0}, daemon=True)
    thread.start()
    while viewer._server is None and thread.is_alive():
        time.sleep(0.01)
    address = viewer._server.server_address
    assert address[0] == "127.0.0.1"
    for method, path, expected in ("GET", "/", b"Seen"), ("POST", "/shutdown", b"Stopped"):
        connection = HTTPConnection(*address, timeout=10)
        connection.request(method, path)
        assert expected in connection.getresponse().read()
        connection.close()
    thread.join(10)
    assert not thread.is_alive()

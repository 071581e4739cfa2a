"""The page, in Chromium."""

import sys
from types import SimpleNamespace

import pytest

from loom import Graph, Program
from loom.dialects.onnx import load
from loom.engine import RewriteRule, Runner
from loom.engine.snapshots import History
from loom.graph.host import host_of
from tests.onnx_dialect.models import RESNET
from tests.view.steps import chain, replace

LABELS = [
    "<script>alert(1)</script>",
    "</script><!--",
    "say \"hi\" and 'bye'",
    "{x}",
    "{'a': {1}} } | {",
    "a &amp; b & $script",
    "ends in \\",
    '\\" ] }',
    "λ → 語",
]


def test_stepping_shows_the_marks_and_the_properties(open_page):
    page = open_page(replace(chain(Graph, 4), 1))
    assert (page.inner_text("#title"), page.locator(".node").count()) == ("before", 4)
    assert page.is_hidden("#notice")
    page.click("#next")
    for mark, label in {"created": "New", "deleted": "Op1", "changed": "Seen"}.items():
        assert page.text_content(f".node.{mark} text") == label
    page.click("#v2")
    assert page.inner_text("#selected") == "vertex 2, changed"
    assert (page.inner_text("del >> nth=0"), page.inner_text("ins >> nth=0")) == ("'Op2'", "'Seen'")
    page.click("#e2-3")
    assert page.inner_text("#selected") == "edge (2, 3)"
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#position") == "1 / 2"


def test_pan_zoom_and_fit(open_page):
    page = open_page(replace(chain(Graph, 4), 1))
    box = page.locator("#v0").bounding_box
    start = box()
    page.mouse.move(100, 300)
    page.mouse.down()
    page.mouse.move(150, 320)
    page.mouse.up()
    assert box()["x"] == pytest.approx(start["x"] + 50, abs=1)
    page.dispatch_event("#canvas", "wheel", {"deltaY": -300})
    assert box()["width"] > 1.5 * start["width"]
    page.click("#fit")
    assert box() == pytest.approx(start, abs=1)


@pytest.mark.parametrize("shape", ["Mrecord", "box"])
def test_any_text_is_shown_as_text(open_page, shape):
    graph, history = chain(Graph, len(LABELS)), History()
    graph.vstyle = {"shape": shape, "URL": "javascript:alert(1)"}
    for vertex, label in enumerate(LABELS):
        graph.pmap[vertex]["_type"] = label
    history.record(LABELS[0], host_of(graph))
    page = open_page(history)
    assert page.locator(".node text").all_text_contents() == LABELS
    assert page.inner_text("#title") == LABELS[0]
    assert page.locator("#canvas a, #canvas script").count() == 0
    page.click("#v0")
    assert page.inner_text("dd") == repr(LABELS[0])


@pytest.mark.parametrize("style", [{"fontname": 'x" onclick="alert(1)'}, {"fontname": '"><'}])
def test_styles_cannot_add_markup(open_page, style):
    graph = chain(Graph, 4)
    graph.vstyle = style
    page = open_page(replace(graph, 1))
    assert (page.locator("[onclick]").count(), page.locator(".node").count()) == (0, 4)


def test_the_page_says_what_is_missing(open_page, monkeypatch):
    assert "No snapshots" in open_page(History()).inner_text("#notice")
    monkeypatch.setattr("loom.engine.snapshots.history.MAX_STATES", 1)
    notice = open_page(replace(chain(Graph, 1000), 500)).inner_text("#notice")
    assert "of 1,000 vertices" in notice
    assert "oldest state was dropped" in notice


def test_a_notebook_gets_a_working_frame(open_page, monkeypatch):
    page, shown = open_page(History()), {}
    kernel = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
    display = SimpleNamespace(display=lambda bundle, raw: shown.update(bundle))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "IPython", kernel)
        patch.setitem(sys.modules, "IPython.display", display)
        assert replace(chain(Graph, 4), 1).view() is None
    page.goto("about:blank")
    page.set_content(shown["text/html"])
    frame = page.frame_locator("iframe")
    frame.locator("#next").click()
    assert frame.locator("#title").inner_text() == "after"


def labels(page, selector):
    return page.locator(f"{selector} text").all_text_contents()


def test_a_real_model_is_shown_match_by_match(open_page, tmp_path):
    runner, fused = Runner(), "f {Fused, rewire_in: b, rewire_out: r}"
    runner.add_rule(RewriteRule("fuse", "b {BatchNormalization} => r {Relu}", fused))
    runner.execute(load(RESNET))
    page = open_page(runner.snapshot_view(tmp_path / "steps.html"))
    assert (page.inner_text("#title"), page.inner_text("#scene-position")) == (
        "original #0",
        "1 / 33",
    )
    assert labels(page, ".matched") == ["BatchNormalization", "n1", "Relu", "n2"]
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    assert page.locator("figcaption").all_text_contents() == ["Before", "After"]
    before, after = "figure:first-child .node", "figure:last-child .node"
    assert labels(page, f"{before}.deleted") == ["BatchNormalization", "n5", "Relu", "n6"]
    assert labels(page, f"{after}.created")[0] == "Fused"
    assert page.locator(f"{before}.created, {after}.deleted").count() == 0
    assert "_source" not in page.inner_text("aside")
    page.keyboard.type("/n166")
    page.keyboard.press("Enter")
    assert labels(page, ".picked") == ["BatchNormalization", "n166"]
    assert [key for key in page.locator("dt").all_text_contents() if key[0] == "_"] == ["_type"]


def test_a_term_rule_shows_its_unnamed_and_its_new_vertices(open_page, tmp_path):
    graph, runner = chain(Graph, 300), Runner()
    rule = "rule r: Op104(Op103(Op102(Op101(Op100(x))))) -> A(B(C(x)))."
    runner.add_rule(Program(rule).rules[0])
    runner.execute(graph)
    page = open_page(runner.snapshot_view(tmp_path / "steps.html"))
    page.click("#next")
    assert labels(page, ".node.deleted") == [f"Op{vertex}" for vertex in range(100, 105)]
    assert sorted(labels(page, ".node.created")) == ["A", "B", "C"]


def test_sections_lead_to_one_another(open_page, tmp_path):
    page = open_page(chain(Graph, 300).view(path=tmp_path / "graph.html"))
    assert page.inner_text("#scene-position") == "1 / 6"
    page.keyboard.type("/op49")
    page.keyboard.press("Enter")
    page.dblclick(".node.faint")
    assert (page.inner_text("#scene-position"), labels(page, ".picked")) == ("2 / 6", ["Op50"])
    page.click("dd button >> nth=0")
    assert (page.inner_text("#scene-position"), labels(page, ".picked")) == ("1 / 6", ["Op49"])


@pytest.mark.parametrize("is_ours", [True, False])
def test_any_name_is_shown_as_text(open_page, heterograph, is_ours):
    graph, history = Graph() if is_ours else heterograph.HGraph(), History()
    names = [*LABELS[1:], "{a|b}", "<<b>a</b>>", "a\\lb \\N"]
    for vertex, name in zip(graph.add_vx(len(names)), names, strict=True):
        graph.pmap[vertex]["name"] = name
    history.record("names", host_of(graph))
    assert labels(open_page(history), ".node") == names

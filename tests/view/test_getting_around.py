"""Panning, zooming, keys and links, in Chromium."""

import shlex

import pytest

from loom import Graph, write_graph
from tests.cli import conftest
from tests.support.graphs import build
from tests.view.steps import chain, replace

loom = conftest.loom

IN_SIGHT = """element => {
    const box = element.getBoundingClientRect();
    const under = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return element.contains(under);
}"""


def test_a_wide_change_opens_readable_on_both_sides(open_page, loom, tmp_path):
    ends = [{"_type": f"End{number}", "name": "a_name_of_some_length"} for number in range(12)]
    edges = [(n, 6) for n in range(6)] + [(6, n) for n in range(7, 13)]
    for name, axis in ("old", 0), ("new", 1):
        vertices = [*ends[:6], {"_type": "Hub", "name": "hub", "axis": axis}, *ends[6:]]
        write_graph(build(Graph, vertices, edges), f"{name}.json")
    loom("diff", "old.json", "new.json", "-o", "diff.html")
    page = open_page(tmp_path / "diff.html")
    for width, height in (1280, 720), (360, 640):
        page.set_viewport_size({"width": width, "height": height})
        page.reload()
        changed = page.locator(".node.changed").all()
        assert [node.evaluate(IN_SIGHT) for node in changed] == [True, True]
        assert page.locator(".changed text").first.bounding_box()["height"] >= 11
        assert page.evaluate("document.documentElement.scrollWidth") == width
    page.click("#fit")
    assert all(node.evaluate(IN_SIGHT) for node in page.locator(".node").all())


def test_buttons_keys_and_fingers_move_the_picture(open_page):
    page = open_page(replace(chain(Graph, 4), 1))
    box = page.locator("#v0").bounding_box
    start = box()
    page.click("#zoom-in")
    assert box()["width"] == pytest.approx(1.25 * start["width"], abs=1)
    page.click("#zoom-out")
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("Shift+ArrowUp")
    assert (box()["x"], box()["y"]) == pytest.approx((start["x"] - 80, start["y"] + 80), abs=1)
    assert page.inner_text("#position") == "1 / 2"

    start, screen = box(), page.context.new_cdp_session(page)
    x, y = start["x"], start["y"]
    for kind, reach in ("touchStart", 40), ("touchMove", 60), ("touchMove", 80):
        fingers = [{"x": x - reach, "y": y, "id": 0}, {"x": x + reach, "y": y, "id": 1}]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("pointers.size === 0")
    doubled = start | {"width": 2 * start["width"], "height": 2 * start["height"]}
    assert box() == pytest.approx(doubled, abs=1)
    assert page.inner_text("#selected") == "graph"


def test_search_keeps_the_zoom_and_controls_keep_their_keys(open_page, tmp_path):
    page = open_page(chain(Graph, 210).view(path=tmp_path / "graph.html"))
    page.keyboard.type("+++")
    height = page.locator("#v1").bounding_box()["height"]
    page.keyboard.type("/op")
    page.click("text=and 160 more")
    assert page.locator("#found button").count() == 101
    page.fill("#search", "op170")
    page.press("#search", "Enter")
    assert page.locator("#v170").bounding_box()["height"] == pytest.approx(height, abs=0.5)
    assert page.locator("#v170").evaluate(IN_SIGHT)

    for control in "#search", "aside", "#found button":
        page.press(control, "ArrowUp")
        assert page.inner_text("#scene-position") == "4 / 5"
    page.press("#scenes", "Home")  # the list's first place, and not the first state
    assert page.inner_text("#scene-position") == "1 / 5"
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#scene-position") == "2 / 5"


def test_a_neighbour_outside_the_picture_gives_its_facts_and_a_command(open_page, loom, tmp_path):
    names = [f"<i>n{number}</i>" for number in range(5)]
    vertices = [{"_type": f"Op{number}", "name": name} for number, name in enumerate(names)]
    write_graph(build(Graph, vertices, [(n, n + 1) for n in range(4)]), "it's <b>.json")
    loom("view", "it's <b>.json", "a {Op3}", "--radius", 0, "-o", "page.html")
    page = open_page(tmp_path / "page.html")
    assert "1 of 5 vertices" in page.inner_text("#notice")
    page.click("#v3")
    listed = page.locator("dd button").all_text_contents()
    assert listed == [f"Op{number} {names[number]} (not drawn)" for number in (2, 4)]
    page.click("dd button >> nth=0")
    assert page.inner_text("#selected") == "vertex 2, not drawn"
    assert repr(names[2]) in page.locator("dd").all_text_contents()
    page.click("dd button >> nth=0")
    assert page.inner_text("#selected") == "vertex 1, not on this page"

    _, *arguments = shlex.split(page.inner_text("code"))
    assert loom(*arguments, "-o", "next.html") == (0, "", "")
    shown = open_page(tmp_path / "next.html").locator(".matched text").all_text_contents()
    assert shown == ["Op1", names[1]]

"""The snapshots as users reach them: through `Processor` and `Runner`."""

import json
import re

import pytest

from loom import Graph
from loom.engine import Processor, RewriteRule, RuleFn, Runner
from tests.support.graphs import build


def titles(recorder, tmp_path):
    page = recorder.snapshot_view(path=tmp_path / "page.html").read_text(encoding="utf-8")
    return [json.loads(title) for title in re.findall(r'"title":("[^"]*")', page)]


def test_a_processor_records_each_rewrite_but_no_mere_match(host, tmp_path):
    graph, processor = build(host, ["A", "B"], [(0, 1)]), Processor()
    processor.run(graph, select="a => b")
    for _ in range(2):  # the second pass changes nothing
        processor.run(graph, select="a => b {B}", rewrite="a => x {C}")
    assert titles(processor, tmp_path) == ["original #0", "rewrite #0", "original #1", "rewrite #1"]


def test_a_runner_records_the_start_and_each_rule_that_changed_the_graph(host, tmp_path):
    runner = Runner()
    runner.add_rule(RuleFn(lambda graph: False, "idle"))
    runner.add_rule(RewriteRule("retype", "b {B}", "b {C}"))
    runner.execute(build(host, ["A", "B"], [(0, 1)]))
    assert titles(runner, tmp_path) == ["original #0", "retype #1"]


@pytest.mark.parametrize("recorder", [Processor, Runner])
def test_without_snapshots_there_is_nothing_to_view(recorder):
    assert recorder(snapshot=False).webview is None
    with pytest.raises(RuntimeError, match="snapshot=False"):
        recorder(snapshot=False).snapshot_view()


def test_the_webview_has_the_same_states(heterograph):
    processor = Processor()
    processor.run(build(Graph, ["A"], []), select="a", rewrite="a {B}")
    assert processor.webview.titles == ["original #0", "rewrite #0"]


def test_the_original_is_kept_when_a_rule_edits_it_and_reports_no_change():
    runner = Runner()
    runner.add_rule(RuleFn(lambda graph: bool(graph.pmap[0].update(note=1)), "quiet"))
    runner.add_rule(RewriteRule("retype", "b {B}", "b {C}"))
    runner.execute(build(Graph, ["A", "B"], [(0, 1)]))
    assert ["note" in state.parts[0].props for state in runner._history.states] == [False, True]

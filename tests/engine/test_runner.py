import os
import pty
import subprocess
import sys

import pytest

from loom import Graph, LoomError
from loom.aql import AQLError
from loom.engine import RewriteRule, Rule, RuleFn, RulePhase, Runner
from tests.support.graphs import chain, state


def runner_of(*rules):
    runner = Runner(snapshot=False)
    for rule in rules:
        runner.add_rule(rule)
    return runner


def drop_last_vertex(graph):
    if graph.num_vx > 1:
        graph.rm_vx(graph.vertices[-1])
        return True
    return False


def test_rules_repeat_until_an_iteration_changes_nothing(host):
    graph = chain(host, 3)
    result = runner_of(RuleFn(drop_last_vertex, name="drop", description="d")).execute(graph)
    assert result == {"iterations": 3, "modified": True}
    assert result.converged
    assert result.rules["drop"].applications == 2
    assert result.rules["drop"].seconds > 0
    assert graph.vertices == [0]


def test_phases_run_in_order_whatever_order_rules_are_added_in():
    calls = []

    class Log(Rule):
        def __init__(self, name):
            super().__init__(name=name, description="")

        def apply(self, graph):
            calls.append(self.name)
            return calls == ["pre", "normal"]

    runner = Runner(snapshot=False)
    runner.add_rule(Log("post"), phase=RulePhase.POST)
    runner.add_rule(Log("normal"))
    runner.add_rule(Log("pre"), phase=RulePhase.PRE)
    assert runner.execute(Graph()) == {"iterations": 2, "modified": True}
    assert calls == ["pre", "normal", "normal", "post"]


def test_reaching_the_limit_warns_and_names_the_rules_that_still_fire():
    runner = runner_of(RuleFn(drop_last_vertex), RuleFn(lambda graph: False, name="idle"))
    with pytest.warns(RuntimeWarning, match="still fire: drop_last_vertex$"):
        result = runner.execute(chain(Graph, 9), max_iterations=2)
    assert result == {"iterations": 2, "modified": True}
    assert not result.converged


@pytest.mark.parametrize("returned", [None, 1, "yes", []])
def test_result_that_is_not_a_bool_is_refused(returned):
    class Sloppy(Rule):
        def apply(self, graph):
            return returned

    with pytest.raises(RuntimeError, match="'Sloppy' must return a bool"):
        runner_of(Sloppy()).execute(Graph())
    with pytest.raises(RuntimeError, match="'sloppy' must return a bool"):
        RuleFn(lambda graph: returned, name="sloppy").apply(Graph())


def test_exception_keeps_its_type_and_says_where_it_came_from():
    fragile = RuleFn(lambda graph: 1 / (graph.num_vx - 1) < 0, name="fragile")
    with pytest.raises(ZeroDivisionError, match="in rule 'fragile', iteration 2"):
        runner_of(RuleFn(drop_last_vertex), fragile).execute(chain(Graph, 3))


def test_rules_with_one_name_are_reported_apart():
    rules = [RuleFn(drop_last_vertex, name="r"), RuleFn(lambda graph: False, name="r")]
    result = runner_of(*rules).execute(chain(Graph, 2))
    assert {name: r.applications for name, r in result.rules.items()} == {"r": 1, "r (2)": 0}


def test_bad_rules_are_refused_when_made_or_added():
    with pytest.raises(AQLError):
        RewriteRule("r", select="a =>", rewrite="a")
    with pytest.raises(RuntimeError, match="in rule 'r'"):
        RewriteRule("r", select="a => b", rewrite="a; x {rewire_in: b}")
    with pytest.raises(LoomError, match="RuleFn"):
        Runner().add_rule(drop_last_vertex)


def test_rewrite_rule_takes_overlapping_matches_over_several_iterations(host):
    graph = chain(host, 9)
    result = runner_of(RewriteRule("merge", "a => b", "a {rewire_out: b}")).execute(graph)
    assert (graph.vertices, result["iterations"], result.rules["merge"].matches) == ([0], 5, 8)


def test_match_with_nothing_to_do_does_not_keep_out_one_that_has(host):
    graph = chain(host, 5)
    graph.pmap[0]["live"] = True
    spread = RewriteRule("spread", select="a {live: True} => b", rewrite="a => b {live: True}")
    runner_of(spread).execute(graph)
    assert all(graph.pmap[vertex].get("live") for vertex in graph.vertices)
    before = state(graph)
    assert spread.apply(graph) is False
    assert state(graph) == before


def test_verbose_prints_what_each_rule_did(capsys):
    runner_of(RuleFn(drop_last_vertex, name="drop")).execute(chain(Graph, 2), verbose=True)
    assert capsys.readouterr().out.splitlines() == [
        "iteration 1: drop changed the graph",
        "iteration 2: drop changed nothing",
    ]


def test_long_run_shows_progress_on_a_terminal():
    script = """
import time
from loom import Graph
from loom.engine import RuleFn, Runner
runner = Runner(snapshot=False)
runner.add_rule(RuleFn(lambda graph: bool(time.sleep(2.5)), name="[bold]slow"))
runner.execute(Graph())
"""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([sys.executable, "-c", script], stderr=theirs, env=environment, check=True)
    os.set_blocking(ours, False)
    assert b"iteration 1: [bold]slow" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)

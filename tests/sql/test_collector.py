"""The cycle collector is left as it was found, however pauses overlap."""

import gc

from loom.graph.bulk import collector_paused


def test_a_pause_that_ends_as_another_starts_leaves_it_running(monkeypatch):
    other, is_enabled = collector_paused(), gc.isenabled
    other.__enter__()

    def overtaken():
        answer = is_enabled()
        other.__exit__(None, None, None)  # as another thread might, just then
        return answer

    monkeypatch.setattr(gc, "isenabled", overtaken)
    with collector_paused():
        pass
    runs = is_enabled()
    gc.enable()
    assert runs


def test_one_that_the_user_turned_off_stays_off():
    gc.disable()
    with collector_paused():
        pass
    runs = gc.isenabled()
    gc.enable()
    assert not runs

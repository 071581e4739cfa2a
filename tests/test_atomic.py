"""A file or folder is replaced whole or left as it was."""

import os
import stat

import pytest

from loom.atomic import new_file, new_folder, output_file
from loom.errors import FileError


def fill(draft, text):
    (draft / "part" if draft.is_dir() else draft).write_text(text)


def text_of(path):
    return (path / "part" if path.is_dir() else path).read_text()


@pytest.mark.parametrize("new", [new_file, new_folder, output_file])
def test_only_a_finished_draft_replaces_the_target_and_it_keeps_the_mode(new, tmp_path):
    with new(path := tmp_path / "target") as draft:
        fill(draft, "old")
    path.chmod(0o750)
    with pytest.raises(KeyboardInterrupt), new(path) as draft:
        fill(draft, "half")
        raise KeyboardInterrupt
    assert (text_of(path), os.listdir(tmp_path)) == ("old", ["target"])
    with new(path) as draft:
        fill(draft, "new")
    assert (text_of(path), os.listdir(tmp_path)) == ("new", ["target"])
    assert stat.S_IMODE(path.stat().st_mode) == 0o750


def test_output_goes_through_a_link_and_into_a_pipe(tmp_path):
    (link := tmp_path / "link").symlink_to("real")
    with output_file(link) as draft:
        fill(draft, "new")
    assert link.is_symlink() and text_of(tmp_path / "real") == "new"
    os.mkfifo(pipe := tmp_path / "pipe")
    with output_file(pipe) as draft:
        assert draft == pipe


def test_an_output_that_cannot_be_written_is_named(tmp_path):
    with (
        pytest.raises(FileError, match=r"cannot write .*missing/out: no such file"),
        output_file(tmp_path / "missing/out") as draft,
    ):
        fill(draft, "new")

"""A corpus's folder, which grows by whole parts: `part=1`, `part=2`, ..."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from loom.atomic import draft_beside, sync
from loom.errors import FileError, LoomError

FORMAT_VERSION = VERSION_WITH_BODIES = 3
VERSION_WITH_LOOPS = 2
"""A part has the lowest version that can hold it. Version 1 spares queries the checks for loops."""
FORMAT_FILE = "format.json"


def check_format(text: str, place: object) -> int:
    """The version of a part whose `FORMAT_FILE` has this text. One that is unknown is refused."""
    try:
        version = json.loads(text)["loom_corpus"]
        is_newer = version > FORMAT_VERSION
    except (ValueError, LookupError, TypeError):
        raise FileError(f"{place} is not a Loom corpus: {FORMAT_FILE} gives no version") from None
    if is_newer:
        raise FileError(
            f"{place} has format version {version}, and this Loom reads up to version "
            f"{FORMAT_VERSION}; use a newer Loom"
        )
    return int(version)


def is_restorable(text: str) -> bool:
    """Whether a part whose `FORMAT_FILE` has this text keeps all that a database needs."""
    return json.loads(text).get("restorable") is True


def parts_of(folder: Path) -> dict[int, Path]:
    """The parts by number. The folder may be missing or empty, but not someone else's."""
    if not folder.exists():
        return {}
    names = [name for name in os.listdir(folder) if not name.startswith(".")]
    parts = {int(name[5:]): folder / name for name in names if re.fullmatch(r"part=\d+", name)}
    if names and not parts:
        raise FileError(f"{folder} holds {min(names)}, and is no corpus; give a new folder")
    for part in parts.values():
        file = part / FORMAT_FILE
        check_format(file.read_text("utf-8", "replace") if file.exists() else "", part)
    return parts


def has_loops(text: str) -> bool:
    """Whether a part whose `FORMAT_FILE` has this text may have a self-loop."""
    stated = json.loads(text)
    return bool(stated.get("loops", stated["loom_corpus"] == VERSION_WITH_LOOPS))


def knows_bodies(text: str) -> bool:
    """Whether its graphs have the column `model`."""
    return json.loads(text).get("models") is True


def write_format(draft: Path, *, loops: bool, bodies: bool) -> None:
    version = VERSION_WITH_LOOPS if loops else 1
    if bodies:
        version = VERSION_WITH_BODIES
    stated = {"loom_corpus": version, "restorable": True, "loops": loops, "models": True}
    (draft / FORMAT_FILE).write_text(json.dumps(stated) + "\n")


@contextmanager
def new_corpus(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """A place for drafts, and a list for those that are to be the parts of a new corpus.

    The folder appears only if the block succeeds.
    """
    try:
        if folder.exists() and os.listdir(folder):
            raise FileError(f"{folder} is not empty; give a new folder")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with draft_beside(folder) as drafts:
            (whole := drafts / "corpus").mkdir(parents=True)
            parts: list[Path] = []
            yield drafts, parts
            for number, part in enumerate(parts, 1):
                if not part.exists():
                    raise FileError(f"{folder} must be on a file system that the executors share")
                part.rename(whole / f"part={number}")
            whole.rename(folder)  # which fails if the folder has been filled meanwhile
    except LoomError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {folder}: {error.strerror or error}") from error


def publish(draft: Path, folder: Path, may_follow: Callable[[dict[int, Path]], bool]) -> bool:
    """Make the draft the next part, unless `may_follow` objects to the parts that are there.

    A rename fails if another process took the number first, so no lock is needed.
    """
    sync(draft)
    while may_follow(parts := parts_of(folder)):
        target = folder / f"part={max(parts, default=0) + 1}"
        try:
            draft.rename(target)
        except OSError:
            if not target.exists():
                raise
        else:
            return True
    return False

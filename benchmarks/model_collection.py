"""A folder of many ONNX models, and its import with the command."""

from __future__ import annotations

import subprocess
import sys
from itertools import chain, cycle, islice
from pathlib import Path

from benchmarks import real_models
from benchmarks.measure import Trial

COUNT = 2_000
VERTICES_PER_MODEL = 500
"""`--size` counts vertices in every suite, so it is turned into a number of models."""

NOTE = (
    "The collection has each real model of benchmarks/real_models.py once. The rest are equally "
    "many copies of MiniLM and of the nine `light` models in the onnx package. A copy is a link to "
    f"its file, and is read again. `--size` gives one model per {VERTICES_PER_MODEL} vertices."
)


def link_models(folder: Path, size: int | None) -> list[Path]:
    import onnx

    light = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))
    minilm, *others = map(real_models.model_file, real_models.MODELS)
    originals = chain([minilm, *light], others, cycle([minilm, *light]))
    links = []
    for number, path in enumerate(
        islice(originals, size // VERTICES_PER_MODEL + 1 if size else COUNT)
    ):
        links.append(link := folder / f"{path.stem}-{number}.onnx")
        link.symlink_to(path)
    return links


def import_models(folder: Path, file: Path) -> Trial:
    from loom import Database

    def run(_: None) -> None:
        command = [sys.executable, "-m", "loom", "import", str(folder), "--db", str(file)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def count(*_: None) -> dict[str, int]:
        with Database(file, read_only=True) as db:
            return {"models": len(db)}

    return Trial(run, count, runs=1)

"""Made `version_1.duckdb.gz`, by `python -m tests.database.make_version_1`.

The fixture stands for files that users already have. When the format changes, keep it as it is
and add another.
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

from loom import Database
from loom.sql.stored.schema import FORMAT_VERSION
from tests.database.samples import layers, sample

FIXTURE = Path(__file__).with_name("version_1.duckdb.gz")


def main():
    if FORMAT_VERSION != 1:
        raise SystemExit("this Loom no longer writes version 1")
    with TemporaryDirectory() as folder:
        path = Path(folder, "version_1.duckdb")
        with Database(path) as db:
            db.add("sample", sample())
            db.add_arrow("layers", *layers(2))
        FIXTURE.write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()

"""The process that `test_crashes` kills or starves: `writer FILE WORK [stall | BYTES]`."""

import resource
import signal
import sys

import pyarrow as pa

from loom import Database, LoomError
from loom.engine import Processor
from tests.database.samples import FUSE, layers

LAYERS = 8_000


def stall(*_):
    print("stalled", flush=True)
    sys.stdin.read()


def main(path, work, trouble=""):
    vertices, edges = layers(LAYERS + 1)

    def edge_batches():
        yield from edges.to_batches()
        if trouble == "stall":
            stall()

    with Database(path) as db:
        if trouble.isdigit():
            # With the signal ignored, a write past the limit fails as it does on a full disk.
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(trouble), int(trouble)))
        print("started", flush=True)
        try:
            if work == "import":
                stream = pa.RecordBatchReader.from_batches(edges.schema, edge_batches())
                db.add_arrow("g", vertices, stream, replace=True)
            else:
                finalize = stall if trouble == "stall" else None
                Processor(snapshot=False).run(db["g"], **FUSE, finalize=finalize)
        except LoomError as error:
            print("refused", db["g"].num_vx, repr(str(error)), flush=True)
        else:
            print("committed", flush=True)
            if not trouble:
                stall()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Serve one Python adapter: ``python -m bench.child MODULE``. `child.R` does the same for R.

Requests and replies are lines of JSON. The first reply describes the library. A request
loads a problem, times an adapter function on it, or saves the last call's report.
"""

import gc
import importlib
import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from bench.problem import Problem, load, save


def serve(module: str) -> None:
    """Answer requests until the input closes."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints must stay out of the replies
    adapter = importlib.import_module(f"bench.peers.{module}")
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    about = {
        "versions": {name: version(name) for name in (*adapter.PACKAGES, "numpy")},
        "kernel": ", ".join(sorted(kernels)),
    }
    print(json.dumps(about), file=replies)
    for line in sys.stdin:
        request, reply = json.loads(line), {}
        if "load" in request:
            problem = Problem(**load(Path(request["load"])))
            _ = problem.tables  # made before any timing
            gc.collect()
        elif "call" in request:
            start = time.perf_counter()
            report = getattr(adapter, request["call"])(problem, **request["options"])
            reply = {"seconds": time.perf_counter() - start}
        else:
            save(Path(request["report"]), report())
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    serve(sys.argv[1])

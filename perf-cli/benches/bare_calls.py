"""The baseline of the engine benchmark: `SELECT 1` on a wheel, with nothing of ours around it.

For each count on standard input, this prints that many pairs of milliseconds: the wall time of a
call, and the time by ClickHouse's own timer.
"""

import json
import os
import sys
import time

import host

connection = host.load(sys.argv[1]).connect(":memory:")
for count in sys.stdin:
    times = []
    for _ in range(int(count)):
        started = time.perf_counter()
        inside = connection.query("SELECT 1", "Null").elapsed()
        times.append(((time.perf_counter() - started) * 1000, inside * 1000))
    print(json.dumps(times), flush=True)
os._exit(0)

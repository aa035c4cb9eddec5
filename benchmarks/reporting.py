"""Run and time the work, and print its results as Markdown."""

import statistics
import time

import pandas as pd
from joblib import Parallel


def run(calls):
    return pd.DataFrame(Parallel(-1)(calls))


def show(title, rows):
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n### {title}\n")
    print(*(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


def timed(function, rounds=1):
    """Return the median seconds of several calls, and the last result."""
    seconds = []
    for _ in range(rounds):
        time.sleep(0.3)  # lets the last call's threads stop spinning
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result

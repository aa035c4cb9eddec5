"""Run and time the work, and print its results as Markdown."""

import statistics
import time

import pandas as pd
from joblib import Parallel


def run(calls):
    return pd.DataFrame(Parallel(-1)(calls))


def show(title, rows):
    """Print a table, and return whether none of its rows has False under "Met"."""
    words = {True: "yes", False: "NO"}
    lines = [list(rows[0]), ["---"] * len(rows[0])]
    lines += [[words[v] if isinstance(v, bool) else v for v in row.values()] for row in rows]
    print(f"\n### {title}\n")
    print(*(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
    return all(row.get("Met") is not False for row in rows)


def timed(function, rounds=1):
    """Return the median seconds of several calls, and the last result."""
    seconds = []
    for _ in range(rounds):
        time.sleep(0.3)  # lets the last call's threads stop spinning
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result

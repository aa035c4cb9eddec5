"""Run replicates on every core, and print their results as Markdown."""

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

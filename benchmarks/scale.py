"""Time and memory of the command line on 124 and 1,240 scans; run by speed.py."""

import subprocess
import sys
import time

import pandas as pd
import psutil

from fdnn_neuro.datasets import make_pet_cohort

COMMAND = [sys.executable, "-c", "from fdnn_neuro.cli import main; main()"]


def measure(*arguments):
    """Run the command, and return its seconds and its peak GB of memory that is not a file's."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"fdnn-neuro {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - start, peak / 1e9


def ten_times_the_scans(cohort, folder):
    large = make_pet_cohort(790, 450, output_dir=folder / "large", random_state=1)
    rows = []
    for own, extra in [(cohort, []), (large, []), (large, ["--memory-budget", 1])]:
        options = ["--cv", 5, "--permutations", 0, "--out", folder / "study", *extra]
        seconds, peak = measure("study", own.source, *options)
        scores = pd.read_csv(folder / "study" / "scores.tsv", sep="\t").set_index(["view", "model"])
        size = 4 * len(own) * 79 * 95 * 68 / 1e9
        first = rows[0]["Time (s)"] if rows else seconds
        rows.append(
            {
                "Scans": f"{len(own):,}" + ", budget 1 GB" * bool(extra),
                "Time (s)": round(seconds, 1),
                "Ratio": f"{seconds / first:.1f}×",
                "Peak (GB)": f"{peak:.2f}",
                "Cohort as float32 (GB)": f"{size:.2f}",
                "Balanced accuracy": f"{scores['balanced_accuracy']['volume', 'fdnn']:.3f}",
            }
        )
    return rows

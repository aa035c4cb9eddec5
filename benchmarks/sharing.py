"""Two studies at once, beside one alone; run by speed.py."""

import os
import subprocess
import sys
from pathlib import Path

from reporting import timed

# The first import is not timed, and both processes start their study at the same moment.
IN_PYTHON = """
import sys, time, torch
from fdnn_neuro import load_cohort, run_study
{setting}
cohort = load_cohort(sys.argv[1])
print(flush=True), input()
start = time.perf_counter()
run_study(cohort, "volume", n_permutations=9, progress=False)
print(time.perf_counter() - start)
"""


def in_python(cohort, count, setting="", **environment):
    command = [sys.executable, "-c", IN_PYTHON.format(setting=setting), cohort.source]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    runs = [subprocess.Popen(command, env=os.environ | environment, **pipes) for _ in range(count)]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        run.stdin.write("\n")
    return max(float(run.communicate()[0]) for run in runs)


def on_the_command_line(cohort, count, folder):
    program = Path(sys.executable).with_name("fdnn-neuro")
    command = [program, "study", cohort.source, "--permutations", "0", "--out"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def run_all():
        runs = [subprocess.Popen([*command, folder / f"shared{n}"], **quiet) for n in range(count)]
        if any([run.wait() for run in runs]):  # noqa: C419 (every run must be waited for)
            raise RuntimeError("A study failed.")

    return timed(run_all)[0]


def two_at_once(cohort, folder):
    # In a container on a large machine, libraries start a thread for each of the machine's cores.
    many = "torch.set_num_threads(32); import threadpoolctl; threadpoolctl.threadpool_limits(32)"
    for name, measure in {
        "Python, the volume with 9 permutations": lambda n: in_python(cohort, n),
        "– with torch and BLAS set to 32 threads": lambda n: in_python(cohort, n, many),
        "– with `SLURM_CPUS_PER_TASK=1`": lambda n: in_python(cohort, n, SLURM_CPUS_PER_TASK="1"),
        "Command line, every slice": lambda n: on_the_command_line(cohort, n, folder),
    }.items():
        alone, together = measure(1), measure(2)
        yield {
            "Study": name,
            "Alone (s)": f"{alone:.1f}",
            "Two at once (s)": f"{together:.1f}",
            "Ratio": f"{together / alone:.1f}",
        }

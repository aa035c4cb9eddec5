"""A GPU beside the same machine's cores, on the synthetic phantom: 124 scans of 79×95×68.

    python benchmarks/gpu.py

A Markdown table goes to standard output.
"""

from functools import partial

import click
import numpy as np
import torch
from reporting import show, timed

from fdnn_neuro import run_study
from fdnn_neuro.cores import count_cores
from fdnn_neuro.datasets import make_pet_cohort


@click.command(help=__doc__)
@click.option("--permutations", type=click.IntRange(1), default=19, show_default=True)
def main(permutations):
    cohort, rows = make_pet_cohort(), []
    run = partial(run_study, cohort, progress=False)
    run("z=32", n_permutations=0, device="cuda")  # loads the template, and starts CUDA
    for work, options in {
        "The default study": {},
        f"Every view, {permutations} permutations": {"n_permutations": permutations},
    }.items():
        (on_cpu, one), (on_gpu, other) = (
            timed(partial(run, device=device, **options)) for device in ("cpu", "cuda")
        )
        calls = [own.predictions.query("model == 'fdnn'")["predicted"] for own in (one, other)]
        rows.append(
            {
                "Work": work,
                "CPU (s)": f"{on_cpu:.1f}",
                "GPU (s)": f"{on_gpu:.1f}",
                "CPU ÷ GPU": f"{on_cpu / on_gpu:.1f}",
                "Decisions that agree": f"{np.mean(calls[0] == calls[1]):.2%}",
            }
        )
    show(f"{torch.cuda.get_device_name()}, beside {count_cores()} cores", rows)


if __name__ == "__main__":
    main()

"""Batched training against the same networks one at a time in plain torch.

Run ``python benchmarks/training.py``. The peer trains some of the networks and is scaled up.
"""

import time

import numpy as np
import torch

from fdnn_neuro.network import Architecture, TrainingJob, train_networks
from fdnn_neuro.network import training as settings

N_NETWORKS, N_FOR_PEER, N_ROWS, N_ROUNDS = 1000, 50, 80, 3


def make_jobs(architecture):
    rng = np.random.default_rng(0)
    jobs = []
    for seed in range(N_NETWORKS):
        signs = np.resize([-1.0, 1.0], N_ROWS)
        inputs = rng.normal(size=(N_ROWS, architecture.n_inputs)) + 0.2 * signs[:, None]
        jobs.append(
            TrainingJob(architecture, inputs, signs, np.full(N_ROWS, 1 / N_ROWS), 0.03, seed)
        )
    return jobs


def train_in_plain_torch(job):
    """Train one network as a torch user would, from the same start, and return its outputs."""
    depth, bound = job.architecture.depth, job.architecture.bound
    modules = []
    for level, start in enumerate(
        settings.initial_parameters(job.architecture, job.seed)[: depth + 1]
    ):
        layer = torch.nn.Linear(start.shape[1], start.shape[0], bias=level < depth)
        layer.weight.data = torch.tensor(start)
        if level < depth:
            layer.bias.data.zero_()
        modules += [layer, torch.nn.ReLU()]
    network = torch.nn.Sequential(*modules[:-1])
    inputs, signs = (torch.tensor(a, dtype=torch.float32) for a in (job.inputs, job.signs))
    adam = torch.optim.Adam(
        network.parameters(), betas=settings.BETAS, weight_decay=job.weight_decay
    )
    for step in range(1, settings.N_STEPS + 1):
        adam.param_groups[0]["lr"] = settings.learning_rate(step, settings.N_STEPS)
        adam.zero_grad()
        torch.relu(1 - network(inputs)[:, 0] * signs).mean().backward()
        adam.step()
        for parameter in network.parameters():
            parameter.data.clamp_(-bound, bound)
    return network(inputs)[:, 0].detach().numpy()


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def main():
    print(f"{N_NETWORKS} networks, {N_ROWS} rows, {torch.get_num_threads()} threads")
    print("network      batched ms  one at a time ms  ratio  same decisions")
    for n_inputs, width in [(20, 32), (5, 16), (20, 16), (80, 16)]:
        jobs = make_jobs(Architecture(2, n_inputs, width, 1.0))
        some, ours, theirs = jobs[:N_FOR_PEER], [], []
        for _ in range(N_ROUNDS):
            seconds, networks = timed(train_networks, jobs)
            ours.append(1000 * seconds / N_NETWORKS)
            seconds, outputs = timed(list, map(train_in_plain_torch, some))
            theirs.append(1000 * seconds / N_FOR_PEER)
        own = [network(job.inputs) for network, job in zip(networks, some, strict=False)]
        batched, alone = np.median(ours), np.median(theirs)
        print(
            f"{f'{n_inputs}-{width}-{width}-1':12} {batched:10.2f} {alone:17.1f} "
            f"{alone / batched:5.0f}× {np.mean(np.sign(own) == np.sign(outputs)):14.1%}"
        )


if __name__ == "__main__":
    main()

"""Batched training against the same networks one at a time in plain torch.

Run ``python benchmarks/training.py``. The peer trains some of the networks and is scaled up.
"""

import time

import numpy as np
import torch

from fdnn_neuro.network import Architecture, TrainingJob, train_networks
from fdnn_neuro.network import training as settings

N_NETWORKS, N_FOR_PEER, N_ROWS, N_ROUNDS = 1000, 50, 80, 3


def make_job(architecture):
    rng = np.random.default_rng(0)
    signs = np.tile([-1.0, 1.0], (N_NETWORKS, N_ROWS // 2))
    inputs = rng.normal(size=(*signs.shape, architecture.n_inputs)) + 0.2 * signs[..., None]
    decays, seeds = np.full(N_NETWORKS, 0.02), tuple(range(N_NETWORKS))
    return TrainingJob(architecture, inputs, signs / N_ROWS, decays, seeds)


def train_in_plain_torch(job, number):
    """Train one network as a torch user would, from the same start, and return its outputs."""
    shape = job.architecture
    depth, bound = shape.depth, shape.bound
    starts = torch.tensor(settings.initial_parameters(shape, (number,))[0]).split(shape.sizes)
    modules = []
    for level, (n_out, n_in) in enumerate(shape.shapes[: depth + 1]):
        layer = torch.nn.Linear(n_in, n_out, bias=level < depth)
        layer.weight.data = starts[level].reshape(n_out, n_in)
        if level < depth:
            layer.bias.data.zero_()
        modules += [layer, torch.nn.ReLU()]
    network = torch.nn.Sequential(*modules[:-1])
    inputs, signs = (
        torch.tensor(a, dtype=torch.float32)
        for a in (job.inputs[number], np.sign(job.signed_weights[number]))
    )
    adam = torch.optim.Adam(
        network.parameters(), betas=settings.BETAS, weight_decay=job.weight_decays[number]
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
        job = make_job(Architecture(2, n_inputs, width, 1.0))
        ours, theirs = [], []
        for _ in range(N_ROUNDS):
            settings.initial_parameters.cache_clear()
            seconds, (networks,) = timed(train_networks, [job])
            ours.append(1000 * seconds / N_NETWORKS)
            seconds, outputs = timed(
                list, (train_in_plain_torch(job, n) for n in range(N_FOR_PEER))
            )
            theirs.append(1000 * seconds / N_FOR_PEER)
        own = [
            networks(job.inputs[n], np.ones((N_NETWORKS, n_inputs)))[n] for n in range(N_FOR_PEER)
        ]
        batched, alone = np.median(ours), np.median(theirs)
        print(
            f"{f'{n_inputs}-{width}-{width}-1':12} {batched:10.2f} {alone:17.1f} "
            f"{alone / batched:5.0f}× {np.mean(np.sign(own) == np.sign(outputs)):14.1%}"
        )


if __name__ == "__main__":
    main()

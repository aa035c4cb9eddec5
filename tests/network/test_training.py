from dataclasses import replace

import numpy as np
import pytest
import torch

from fdnn_neuro.network import Architecture, Networks, TrainingJob, resolve_device, train_networks
from fdnn_neuro.network.training import BETAS, initial_parameters, learning_rate


def make_job(seed=0, n=30, depth=2, width=8, bound=1.0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(n, 4))
    signs = np.sign(inputs[:, 0] * inputs[:, 1])
    weights = rng.dirichlet(np.full(n, 20))
    architecture = Architecture(depth, 4, width, bound)
    return TrainingJob(architecture, inputs[None], (signs * weights)[None], np.r_[0.003], (seed,))


def outputs(networks, job):
    return networks(job.inputs[0].T[None])[0]


def train_with_autograd(job, n_steps):
    architecture, signed = job.architecture, torch.tensor(job.signed_weights[0])
    depth, bound = architecture.depth, architecture.bound
    start = torch.tensor(initial_parameters(architecture, job.seeds)[0], dtype=torch.float64)
    parts = zip(start.split(architecture.sizes), architecture.shapes, strict=True)
    parameters = [part.reshape(shape).clone().requires_grad_() for part, shape in parts]
    optimiser = torch.optim.Adam(parameters, betas=BETAS, eps=1e-14, weight_decay=0.003)
    for step in range(1, n_steps + 1):
        optimiser.param_groups[0]["lr"] = learning_rate(step, n_steps, depth)
        hidden = torch.tensor(job.inputs[0].T)
        for weights, shift in zip(parameters[:depth], parameters[depth + 1 :], strict=True):
            hidden = torch.relu(weights @ hidden - shift)
        hinge = torch.relu(1 - (parameters[depth] @ hidden)[0] * signed.sign())
        optimiser.zero_grad()
        (hinge @ signed.abs()).backward()
        optimiser.step()
        for parameter in parameters:
            parameter.data.clamp_(-bound, bound)
    return np.concatenate([p.detach().numpy().ravel() for p in parameters])


@pytest.mark.parametrize(("depth", "width"), [(1, 8), (2, 8), (3, 5), (2, 1)])
def test_training_matches_autograd_and_stock_adam(depth, width, monkeypatch):
    # The two guard against division by zero in different places; make that negligible.
    monkeypatch.setattr("fdnn_neuro.network.training.EPSILON", 1e-14)
    job = make_job(depth=depth, width=width, bound=0.55)
    (network,) = train_networks([job], n_steps=25)
    np.testing.assert_allclose(network.parameters[0], train_with_autograd(job, 25), atol=1e-5)


def test_output_is_equation_3():
    rng = np.random.default_rng(0)
    w0, w1, w2, v1, v2 = (rng.normal(size=s) for s in [(3, 2), (3, 3), (1, 3), 3, 3])
    flat = np.concatenate([p.ravel() for p in (w0, w1, w2, v1, v2)])
    points = rng.normal(size=(20, 2))
    expected = [(w2 @ np.maximum(w1 @ np.maximum(w0 @ x - v1, 0) - v2, 0))[0] for x in points]
    networks = Networks(Architecture(2, 2, 3, 9), flat[None])
    np.testing.assert_allclose(networks(points.T[None])[0], expected)


def test_bound_holds_and_binds():
    (network,) = train_networks([replace(make_job(bound=0.25), weight_decays=np.r_[0])])
    assert np.abs(network.parameters).max() == 0.25


def test_learns_a_boundary_that_is_not_linear():
    fresh = make_job(1, n=1000)
    (network,) = train_networks([make_job(0, n=300, width=16)])
    assert np.mean(outputs(network, fresh) * fresh.signed_weights > 0) > 0.9


def test_a_network_does_not_depend_on_its_batch():
    jobs = [make_job(seed, n=25 + seed % 9, depth=1 + seed % 2) for seed in range(12)]
    for job, together in zip(jobs[::-1], train_networks(jobs[::-1]), strict=True):
        (alone,) = train_networks([job])
        np.testing.assert_allclose(together.parameters, alone.parameters, atol=1e-4)


def test_swapping_the_classes_flips_the_output():
    job = make_job()
    one, other = train_networks([job, replace(job, signed_weights=-job.signed_weights)])
    np.testing.assert_allclose(outputs(one, job), -outputs(other, job), atol=1e-5)


def test_unknown_or_absent_device_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match="no CUDA device"):
        train_networks([make_job()], device="cuda")
    assert resolve_device("auto") == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    asked = ("auto", "cpu", "cuda:1", torch.device("cuda", 0))
    assert list(map(resolve_device, asked)) == ["cuda", "cpu", "cuda:1", "cuda:0"]
    with pytest.raises(ValueError, match="last here is 'cuda:1'"):
        resolve_device("cuda:2")
    with pytest.raises(ValueError, match="must be 'auto', 'cpu', 'cuda'"):
        train_networks([make_job()], device="gpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu():
    jobs = [make_job(seed) for seed in range(4)]
    on_cpu, on_gpu = (train_networks(jobs, n_steps=20, device=name) for name in ("cpu", "cuda"))
    for one, other in zip(on_cpu, on_gpu, strict=True):
        np.testing.assert_allclose(one.parameters, other.parameters, atol=5e-3)

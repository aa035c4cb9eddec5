"""Bounded ReLU networks under the hinge loss, trained many at a time."""

from .devices import check_device, one_torch_thread, resolve_device
from .layers import Architecture, Networks
from .training import TrainingJob, train_networks

__all__ = [
    "Architecture",
    "Networks",
    "TrainingJob",
    "check_device",
    "one_torch_thread",
    "resolve_device",
    "train_networks",
]

"""Bounded ReLU networks under the hinge loss, trained many at a time."""

from .layers import Architecture, Networks
from .training import TrainingJob, resolve_device, train_networks

__all__ = ["Architecture", "Networks", "TrainingJob", "resolve_device", "train_networks"]

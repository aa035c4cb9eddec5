"""Bounded ReLU networks under the hinge loss, trained many at a time."""

from .layers import Architecture, Network
from .training import TrainingJob, check_device, train_networks

__all__ = ["Architecture", "Network", "TrainingJob", "check_device", "train_networks"]

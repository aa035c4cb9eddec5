"""The ``fdnn-neuro`` command."""

from .commands import main

__all__ = ["main"]

"""One scan at a time: read, register, resample, smooth and scale it. Nothing is learned here."""

from .normalisation import Registration, register_to_mni

__all__ = ["Registration", "register_to_mni"]

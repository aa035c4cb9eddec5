"""Classify PET slices and volumes with functional PCA and a deep neural network."""

from importlib import import_module
from typing import Any

# Names load on first use, so that importing the package does not import torch.
_HOMES = {
    "Cohort": "cohort",
    "CohortCheck": "study",
    "FDNNClassifier": "classifiers",
    "FDNNDecoder": "decoder",
    "FPCA": "decomposition",
    "PETMasker": "pipeline",
    "Registration": "imaging",
    "Study": "study",
    "TensorFPCA": "decomposition",
    "check_cohort": "study",
    "fit_model": "study",
    "load_cohort": "cohort",
    "load_model": "decoder",
    "load_study": "study",
    "register_to_mni": "imaging",
    "run_study": "study",
    "run_validation": "study",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fdnn-neuro")
    if name in ("classifiers", "datasets", "plotting"):
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

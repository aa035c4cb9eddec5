"""Keep each registration in the user's cache folder, so that a scan is registered only once."""

import hashlib
import os
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from ..registration import Fit, Target, Transform, Volume, fit_scan
from ..storage import read_archive, staged, write_archive

# Raise this with any change to the registration's results between two releases.
_METHOD = 1


def cache_folder() -> Path:
    """Return the folder that FDNN_NEURO_CACHE names, or else the system's usual one."""
    named = os.environ.get("FDNN_NEURO_CACHE")
    return Path(named) if named else user_cache_path("fdnn-neuro", appauthor=False)


def fit_once(target: Target, scan: Volume) -> Fit:
    """Return ``fit_scan(target, scan)``, from the cache if it has been done before."""
    digest = hashlib.sha256(f"{version('fdnn-neuro')} {_METHOD} {target.checksum}".encode())
    for part in (scan.values, np.array(scan.values.shape), scan.affine):
        digest.update(part.tobytes())
    file = cache_folder() / "registrations" / f"{digest.hexdigest()}.zip"
    try:
        return read_archive(file, "registration", 1, _restore)
    except OSError, ValueError:
        fit = fit_scan(target, scan)
    _keep(lambda: write_archive(file, "registration", 1, fit._asdict()))
    return fit


def keep_picture(name: str, content: bytes) -> Path | None:
    """Write the PNG picture of a refused scan, and return its path if that worked."""
    file = cache_folder() / "refused" / f"{name[:80]}_{hashlib.sha256(content).hexdigest()[:8]}.png"

    def write() -> None:
        with staged(file.parent) as staging:
            (staging / file.name).write_bytes(content)

    return file if _keep(write) else None


def _keep(write: Callable[[], None]) -> bool:
    try:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write()
    except OSError:
        warnings.warn(
            f"{cache_folder()}: cannot be written, so registrations are not kept. Name another "
            "folder in the environment variable FDNN_NEURO_CACHE.",
            stacklevel=1,
        )
        return False
    return True


def _restore(saved: dict) -> Fit:
    return Fit(Transform(*saved["transform"]), saved["match"], saved["coverage"], saved["fault"])

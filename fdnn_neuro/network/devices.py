"""Where networks train, and with how many of torch's threads."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from ..cores import count_cores, using_cores

_SETTING_THREADS = threading.Lock()
_THIS_THREAD = threading.local()


def check_device(device: object) -> str:
    """Return a device's name, or raise ValueError if no machine could have it."""
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]*))?", str(device)):
        raise ValueError(
            f"device must be 'auto', 'cpu', 'cuda' or a GPU such as 'cuda:1', not {device!r}."
        )
    return str(device)


def resolve_device(device: object) -> str:
    """Return the device on which this machine would train, or raise ValueError if it has none."""
    name = check_device(device)
    if name == "cpu":
        return name
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return "cuda" if n_gpus else "cpu"
    if not n_gpus:
        raise ValueError("torch finds no CUDA device on this machine. Use device 'cpu'.")
    if int(name.partition(":")[2] or 0) >= n_gpus:
        raise ValueError(f"There is no device {name!r}. The last here is 'cuda:{n_gpus - 1}'.")
    return name


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Make torch single-threaded in this thread alone, until the block ends.

    Within the block, ``in_threads`` uses at most as many threads as the user allows torch.
    """
    if getattr(_THIS_THREAD, "is_confined", False):
        yield
        return
    with _SETTING_THREADS:
        allowed = torch.get_num_threads()
    _THIS_THREAD.is_confined = True
    _set_own_threads(1)
    try:
        with using_cores(min(allowed, count_cores())):
            yield
    finally:
        _set_own_threads(allowed)
        _THIS_THREAD.is_confined = False


def _set_own_threads(count: int) -> None:
    """Set torch's threads for the calling thread.

    torch also makes that the default for threads that start later, so another thread undoes that.
    """
    with _SETTING_THREADS, ThreadPoolExecutor(1) as other:
        default = other.submit(torch.get_num_threads).result()
        torch.set_num_threads(count)
        other.submit(torch.set_num_threads, default)

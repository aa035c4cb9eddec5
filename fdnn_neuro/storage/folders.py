"""Write several files to a folder in one step, which neither another run nor a kill can split."""

import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from .files import check_not_locked, files_under, move_files

_LOCK = ".fdnn-neuro.lock"
# Files are written under the first name. Renaming it to the second declares them complete.
_WRITING, _COMPLETE = ".fdnn-neuro-writing", ".fdnn-neuro-complete"
_HELD: ContextVar[tuple[Path, ...]] = ContextVar("held", default=())


@contextmanager
def exclusive(folder: Path, wait: bool = True) -> Iterator[None]:
    """Keep other runs out of a folder, after finishing what an interrupted one left in it.

    The system releases the lock of a process that dies.
    """
    try:
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise PermissionError(
            f"{folder}: is not a folder that can be written ({cause}). Use another."
        ) from None
    if folder.resolve() in _HELD.get():
        yield
        return
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise FileExistsError(f"{folder}: another run is writing here. Use another.") from None
        warnings.warn(f"{folder}: waiting for another run that is writing here.", stacklevel=1)
        lock.acquire()
    token = _HELD.set((*_HELD.get(), folder.resolve()))
    try:
        _finish(folder)
        yield
    finally:
        _HELD.reset(token)
        with suppress(OSError):  # filelock notices if the file that it waited on has gone
            (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):  # a refused run leaves no empty folder behind
            if is_new:
                folder.rmdir()


@contextmanager
def staged_together(folder: Path, obsolete: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into ``folder`` if the block finishes.

    The files that ``obsolete`` names by then are deleted. If the process dies while the files
    move, the next run into the folder moves the rest.
    """
    with exclusive(folder):
        new, gone = folder / _WRITING / "new", folder / _WRITING / "obsolete"
        new.mkdir(parents=True)
        try:
            yield new
            for marker in (gone / name for name in obsolete):
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
            check_not_locked(folder / name for name in files_under(new) + files_under(gone))
            (folder / _WRITING).rename(folder / _COMPLETE)
        finally:
            _finish(folder)


def _finish(folder: Path) -> None:
    """Move complete files into place, and delete incomplete ones."""
    shutil.rmtree(folder / _WRITING, ignore_errors=True)
    if (complete := folder / _COMPLETE).exists():
        move_files(complete / "new", folder)
        for name in files_under(complete / "obsolete"):
            (folder / name).unlink(missing_ok=True)
        shutil.rmtree(complete, ignore_errors=True)

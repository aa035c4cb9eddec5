"""Open image files: the header first, and the voxels only when asked."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.spatialimages import SpatialImage
from PIL import Image

from .geometry import Grid
from .position import locate
from .problems import attempt, settle

ImageLike = str | os.PathLike | SpatialImage | np.ndarray
Images = ImageLike | Iterable[Any]

MAX_VOXELS = 512**3
MAX_VALUES = 2**30
# Stands in the header of a phantom scan, so that results from it are labelled wherever it goes.
SYNTHETIC_MARK = "synthetic phantom"

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")


@dataclass(frozen=True, eq=False)
class Scan:
    """One image whose header has been checked.

    Attributes
    ----------
    name : str
        Its path, or its place in the input, for messages.
    grid : Grid
        Its own voxels, in the file's order.
    source : image, ndarray or Path
        What holds the values; a path for a picture or a NumPy file.
    frame_weights : ndarray or None
        For a dynamic scan, each frame's share of the average.
    """

    name: str
    grid: Grid
    source: Any
    frame_weights: np.ndarray | None = None

    @property
    def is_synthetic(self) -> bool:
        """Whether the header says that this is a phantom."""
        return isinstance(self.source, nib.Nifti1Pair) and (
            SYNTHETIC_MARK.encode() in self.source.header["descrip"].item()
        )

    def read(self) -> np.ndarray:
        """Return float32 values of shape ``grid.shape``, which the caller must not change."""
        with _naming(self.name):
            if isinstance(self.source, Path):
                values = _read_plain(self.source)
            elif isinstance(self.source, SpatialImage):
                values = _read_voxels(self.source)
            else:
                values = self.source
            if self.frame_weights is not None:
                values = values.reshape(*self.grid.shape, -1) @ self.frame_weights
            return np.asarray(values, dtype=np.float32).reshape(self.grid.shape)

    def checksum(self) -> str:
        """Return the SHA-256 of the image's files, or of its values if it is in memory."""
        if not Path(self.name).is_file():
            return hashlib.sha256(self.read().tobytes(order="F")).hexdigest()
        holders = getattr(self.source, "file_map", {}).values()
        digest = hashlib.sha256()
        for file in sorted({holder.filename for holder in holders} or {self.name}):
            if Path(file).is_file():  # an Analyze pair need not have its .mat
                digest.update(Path(file).read_bytes())
        return digest.hexdigest()


def open_scans(imgs: Images, average_frames: bool = False) -> list[Scan]:
    """Check the headers of a list of images, one image, or a 4D stack of subjects."""
    if isinstance(imgs, str | os.PathLike | SpatialImage):
        imgs = [imgs] if average_frames else _unstack(imgs)
    elif isinstance(imgs, np.ndarray) and imgs.ndim == 2 and imgs.dtype.kind in "biuf":
        imgs = [imgs]
    elif hasattr(imgs, "imgs"):
        raise TypeError(f"Give the images, as in cohort.imgs, not a {type(imgs).__name__}.")
    scans = settle(
        attempt(open_scan, img, f"image {number}", average_frames)
        for number, img in enumerate(imgs, start=1)
    )
    if not scans:
        raise ValueError("No images were given.")
    return scans


def open_scan(img: ImageLike, name: str, average_frames: bool = False) -> Scan:
    """Check one image's header. ``name`` serves in messages unless ``img`` is a path."""
    source: Any = img
    if isinstance(source, Scan):
        return source
    if isinstance(img, str | os.PathLike):
        name = os.fspath(img)
        source = _open_file(Path(img))
    elif not isinstance(img, SpatialImage | np.ndarray):
        raise ValueError(f"{name}: is a {type(img).__name__}. Give a path or a nibabel image.")
    with _naming(name):
        shape, dtype = _shape_and_type(source)
    if dtype.kind not in "biuf":
        raise ValueError(f"{name}: holds {dtype} values. Give one real number per voxel.")

    spatial = (*shape, 1, 1)[:3]
    n_frames = prod(shape[3:])
    if n_frames > 1 and not average_frames:
        raise ValueError(
            f"{name}: has {n_frames} frames. If it is one dynamic scan, average them with "
            "average_frames (--average-frames); if it holds several people, split it."
        )
    if min(spatial + shape) < 1 or spatial.count(1) > 1:
        raise ValueError(f"{name}: has shape {shape}. Give a 2D or 3D image.")
    _check_size(shape, name)
    weights = _frame_weights(name, n_frames) if n_frames > 1 else None
    return Scan(name, locate(source, spatial, name), source, weights)


def _shape_and_type(source: Any) -> tuple[tuple[int, ...], np.dtype]:
    if isinstance(source, Path) and source.suffix.lower() in PICTURE_SUFFIXES:
        with Image.open(source) as picture:
            n_pages = getattr(picture, "n_frames", 1)
            return (picture.height, picture.width, n_pages), np.dtype(np.float32)
    if isinstance(source, Path):
        source = np.load(source, mmap_mode="r")  # not kept, since a map holds its file open
    dtype = source.dtype if isinstance(source, np.ndarray) else source.get_data_dtype()
    return tuple(map(int, source.shape)), dtype


def _check_size(shape: tuple[int, ...], name: str) -> None:
    if prod(shape[:3]) > MAX_VOXELS or prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{name}: its header claims {'×'.join(map(str, shape))} voxels. The limits are "
            f"{MAX_VOXELS:,} in a frame and {MAX_VALUES:,} in a file. If it is not damaged, "
            "resample or split it."
        )


def _frame_weights(name: str, n_frames: int) -> np.ndarray:
    """Weigh frames by the ``FrameDuration`` of a BIDS sidecar, or else equally."""
    sidecar = Path(name.removesuffix(".gz")).with_suffix(".json")
    try:
        about = json.loads(sidecar.read_bytes()) if sidecar.is_file() else {}
        durations = np.array(about.get("FrameDuration", [1] * n_frames), np.float32)
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{sidecar}: is not a valid sidecar ({error}). Correct it.") from None
    if durations.shape != (n_frames,) or not np.all(durations > 0):
        raise ValueError(f"{sidecar}: FrameDuration needs {n_frames} positive numbers. Correct it.")
    return durations / durations.sum()


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Name the file in whatever a format's reader raises for damaged content."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ValueError(
            f"{name}: cannot be read as an image ({cause}). If it is one, export it again."
        ) from error


def _open_file(path: Path) -> Any:
    suffix = path.suffix.lower()
    if not path.exists():
        raise ValueError(f"{path}: no such file. Check the path.")
    if path.is_dir():
        raise ValueError(
            f"{path}: is a folder. Give its image files, or convert a DICOM series to NIfTI first."
        )
    if suffix in (".dcm", ".ima", ".v"):
        raise ValueError(
            f"{path}: ECAT files and DICOM series have no known position. Convert it to NIfTI "
            "(dcm2niix does) and normalise it to MNI space."
        )
    if suffix in (*PICTURE_SUFFIXES, ".npy"):
        return path
    with _naming(str(path)):
        return nib.load(path)


def _unstack(img: Any) -> list[ImageLike]:
    stack = img if isinstance(img, SpatialImage) else _open_file(Path(img))
    if not isinstance(stack, SpatialImage) or len(stack.shape) != 4 or stack.shape[3] == 1:
        return [img]
    name = stack.get_filename() or "the 4D image"
    _check_size(tuple(map(int, stack.shape)), name)
    grid = locate(stack, stack.shape[:3], name)
    with _naming(name):
        values = _read_voxels(stack)
    return [grid.to_image(values[..., index]) for index in range(stack.shape[3])]


def _read_voxels(image: Any) -> np.ndarray:
    proxy = image.dataobj
    file = getattr(proxy, "file_like", None)
    if isinstance(image, nib.Nifti1Pair) and isinstance(file, str) and file.endswith(".gz"):
        # ISA-L inflates twice as fast as zlib. Asking for one byte more makes it check the CRC.
        with igzip.open(file) as stream:
            content = stream.read(proxy.offset + prod(proxy.shape) * proxy.dtype.itemsize + 1)
        stored = np.ndarray(proxy.shape, proxy.dtype, content, proxy.offset, order="F")
        proxy = nib.volumeutils.apply_read_scaling(stored, proxy.slope, proxy.inter)
    return np.asarray(proxy).astype(np.float32, copy=False)


def _read_plain(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        return np.load(path)
    with Image.open(path) as picture:
        is_grey = len(picture.getbands()) == 1 and picture.mode != "P"
        values = np.asarray(picture if is_grey else picture.convert("RGB"))
    if not is_grey and np.ptp(values, axis=2).any():
        raise ValueError("it is in colour, and uptake needs greyscale")
    return values if is_grey else values[..., 0]

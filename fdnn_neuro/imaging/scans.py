"""Open image files: the header first, and the voxels only when asked."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.spatialimages import SpatialImage
from PIL import Image

from ..registration import Volume
from ..storage import is_present
from .filenames import PICTURE_SUFFIXES
from .frames import Frames, realign
from .geometry import Grid
from .headers import acquisition_of_image
from .minc import open_dynamic_minc
from .position import locate
from .problems import attempt, naming, settle
from .progress import progress_bar
from .scanner import Acquisition, Recording, Timing, is_from_scanner, open_recording
from .scanner.recording import LATE_MINUTES
from .sidecars import sidecar_timing
from .synthetic import SYNTHETIC_MARK

ImageLike = str | os.PathLike | SpatialImage | np.ndarray
Images = ImageLike | Iterable[Any]

MAX_VOXELS = 512**3
MAX_VALUES = 2**30
# The fourth axis of these formats is always time.
_DYNAMIC_FORMATS = (nib.ecat.EcatImage, nib.Minc1Image)


@dataclass(frozen=True, eq=False)
class Scan:
    """One image whose header has been checked.

    Attributes
    ----------
    name : str
        Its path, or its place in the input, for messages.
    grid : Grid
        Its own voxels, in the file's order.
    source : image, ndarray, Recording or Path
        What holds the values; a path for a picture or a NumPy file.
    timing : Timing or None
        For a dynamic scan, when its frames were taken.
    average_frames : bool
        Whether the user asked for the frames' average, whatever they show.
    """

    name: str
    grid: Grid
    source: Any
    timing: Timing | None = None
    average_frames: bool = False

    @property
    def is_synthetic(self) -> bool:
        """Whether the header says that this is a phantom."""
        if isinstance(self.source, Recording):
            return self.source.is_synthetic
        return isinstance(self.source, nib.Nifti1Pair) and (
            SYNTHETIC_MARK.encode() in self.source.header["descrip"].item()
        )

    @property
    def acquisition(self) -> Acquisition:
        """What the scan's headers and sidecars say of how it was made."""
        if isinstance(self.source, Recording):
            return self.source.acquisition
        return acquisition_of_image(self.source, _file_of(self.source))

    def read(self) -> np.ndarray:
        """Return float32 values of shape ``grid.shape``, which the caller must not change."""
        return self.read_frames().mean().values

    def read_frames(self) -> Frames:
        """Return the frames, realigned but not interpolated. The caller must not change them."""
        if isinstance(self.source, Recording):
            values = self.source.read()
        else:
            with naming(self.name):
                values = _read_source(self.source)
        values = np.asarray(values, dtype=np.float32).reshape(*self.grid.shape, -1)
        if self.timing is None:
            return Frames([Volume(values[..., 0], self.grid.affine)], np.ones(1, np.float32))
        try:
            return realign(values, self.grid, self.timing, not self.average_frames)
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}.") from None

    @property
    def files(self) -> list[Path]:
        """The files that hold the image; none if it was given in memory."""
        if isinstance(self.source, Recording):
            return self.source.files
        if not Path(self.name).is_file():
            return []
        holders = getattr(self.source, "file_map", {}).values()
        files = map(Path, sorted({holder.filename for holder in holders} or {self.name}))
        return [file for file in files if file.is_file()]  # an Analyze pair need not have its .mat

    def checksum(self) -> str:
        """Return the SHA-256 of the image's files, or of its values if it is in memory."""
        digest = hashlib.sha256(b"" if self.files else self.read().tobytes(order="F"))
        for file in self.files:
            digest.update(file.read_bytes())
        return digest.hexdigest()


def open_scans(imgs: Images, average_frames: bool = False, progress: bool = False) -> list[Scan]:
    """Check the headers of a list of images, one image, or a 4D stack of subjects."""
    if isinstance(imgs, str | os.PathLike | SpatialImage):
        imgs = [imgs] if average_frames else _unstack(imgs)
    elif isinstance(imgs, np.ndarray) and imgs.ndim == 2 and imgs.dtype.kind in "biuf":
        imgs = [imgs]
    elif hasattr(imgs, "imgs"):
        raise TypeError(f"Give the images, as in cohort.imgs, not a {type(imgs).__name__}.")
    imgs = list(imgs)
    scans = settle(
        attempt(open_scan, img, f"image {number}", average_frames)
        for number, img in enumerate(progress_bar(imgs, "Reading headers", len(imgs), progress), 1)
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
    elif isinstance(img, nib.ecat.EcatImage) and img.get_filename():
        source = open_recording(Path(img.get_filename() or ""))
    elif not isinstance(img, SpatialImage | np.ndarray):
        raise ValueError(f"{name}: is a {type(img).__name__}. Give a path or a nibabel image.")
    if isinstance(source, nib.Minc1Image) and len(source.shape) == 4:
        source = open_dynamic_minc(source)
    with naming(name):
        shape, dtype = _shape_and_type(source)
    if dtype.kind not in "biuf":
        raise ValueError(f"{name}: holds {dtype} values. Give one real number per voxel.")

    spatial = (*shape, 1, 1)[:3]
    if min(spatial + shape) < 1 or spatial.count(1) > 1:
        raise ValueError(f"{name}: has shape {shape}. Give a 2D or 3D image.")
    _check_size(shape, name)
    timing = _timing(source, name, prod(shape[3:]), average_frames)
    return Scan(name, locate(source, spatial, name), source, timing, average_frames)


def _timing(source: Any, name: str, n_frames: int, average_frames: bool) -> Timing | None:
    """Return the times of a dynamic scan, refusing one whose frames may not be averaged."""
    if n_frames == 1:
        return None
    timing = _stated_timing(source, n_frames)
    if not (average_frames or (timing and timing.is_late)):
        raise ValueError(
            f"{name}: has {n_frames} frames, and does not say that all start {LATE_MINUTES} "
            "minutes or more after the injection. If it is one dynamic scan, keep the frames that "
            "you want, or average all with average_frames (--average-frames). If it holds several "
            "people, split it."
        )
    return timing or Timing(np.ones(n_frames))


def _stated_timing(source: Any, n_frames: int) -> Timing | None:
    if isinstance(source, Recording):
        return source.timing
    file = _file_of(source)
    return sidecar_timing(file, n_frames) if file else None


def _file_of(source: Any) -> Path | None:
    """Return the file that an image came from, even if the user has loaded it."""
    name = source.get_filename() if isinstance(source, SpatialImage) else source
    return Path(name) if isinstance(name, str | Path) else None


def _shape_and_type(source: Any) -> tuple[tuple[int, ...], np.dtype]:
    if isinstance(source, Recording):
        return source.shape, np.dtype(np.float32)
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


def _open_file(path: Path) -> Any:
    suffix = path.suffix.lower()
    if not is_present(path):
        if os.path.lexists(path):
            raise ValueError(f"{path}: is a link to a file that is not here. Fetch the file.")
        raise ValueError(f"{path}: no such file. Check the path.")
    if is_from_scanner(path):
        return open_recording(path)
    if suffix in (*PICTURE_SUFFIXES, ".npy"):
        return path
    with naming(str(path)):
        return nib.load(path)


def _unstack(img: Any) -> list[ImageLike]:
    """Split a 4D image into people, unless it states the times of frames."""
    is_file = isinstance(img, str | os.PathLike)
    if is_file and is_present(img) and is_from_scanner(Path(img)):
        return [img]
    stack = _open_file(Path(img)) if is_file else img
    is_image = isinstance(stack, SpatialImage) and not isinstance(stack, _DYNAMIC_FORMATS)
    if not is_image or len(stack.shape) != 4 or stack.shape[3] == 1:
        return [img]
    name = stack.get_filename() or "the 4D image"
    if _stated_timing(stack, stack.shape[3]):
        return [img]
    _check_size(tuple(map(int, stack.shape)), name)
    grid = locate(stack, stack.shape[:3], name)
    with naming(name):
        values = _read_voxels(stack)
    return [grid.to_image(values[..., index]) for index in range(stack.shape[3])]


def _read_source(source: Any) -> np.ndarray:
    if isinstance(source, Path):
        return _read_plain(source)
    return _read_voxels(source) if isinstance(source, SpatialImage) else source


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

"""A synthetic FDG-PET cohort with a known deficit."""

import os
from dataclasses import dataclass
from numbers import Integral, Real

import nibabel as nib
import numpy as np
import pandas as pd
from sklearn.utils import check_random_state, check_scalar

from ..cohort import Cohort
from ..cohort.people import with_subject
from ..cores import in_threads
from ..imaging.geometry import Grid
from ..imaging.progress import progress_bar
from ..imaging.synthetic import SYNTHETIC_MARK
from .anatomy import WHITE_MATTER_UPTAKE, Anatomy, blur, load_anatomy, smooth_noise
from .layouts import check_layout, write_cohort
from .scanning import scan_head, scanner_grid

# Mean and standard deviation of the share of uptake lost at the deficit's peak.
_SEVERITY = {"EMCI": (0.05, 0.05), "AD": (0.23, 0.07)}
# Ages and the share of women follow the ADNI sample of Wang, Cao & Shang.
_AGE = {"EMCI": 72.3, "AD": 76.5}
_WOMEN = {"EMCI": 26 / 45, "AD": 33 / 79}
_SITE_FWHM = (7.0, 7.5, 8.0, 8.5)


@dataclass(eq=False, repr=False, kw_only=True)
class PhantomCohort(Cohort):
    """A synthetic :class:`~fdnn_neuro.Cohort`, with its ground truth.

    Attributes
    ----------
    deficit_img : Nifti1Image
        The uptake that the disease takes from an average AD scan, beyond an average EMCI
        scan's loss, in units of healthy grey matter.

    Examples
    --------
    >>> cohort = make_pet_cohort(2, 1, voxel_size=12)
    >>> cohort.deficit_img.shape == cohort.imgs[0].shape
    True
    """

    deficit_img: nib.Nifti1Image


def make_pet_cohort(
    n_ad: int = 79,
    n_emci: int = 45,
    *,
    effect: float = 1.0,
    n_visits: int = 1,
    subtypes: bool = False,
    voxel_size: float = 2.0,
    space: str = "mni",
    output_dir: str | os.PathLike | None = None,
    layout: str = "plain",
    file_format: str = "nifti",
    random_state: int | np.random.RandomState | None = 0,
    progress: bool = False,
) -> PhantomCohort:
    """Simulate FDG scans, offline. No result on them is one on the disease.

    Both classes lose uptake in the posterior cingulate and temporoparietal cortex, by amounts
    that overlap. Scans also differ by anatomy, regional uptake, age, sex, dose, the site's
    blur and noise.

    Parameters
    ----------
    n_ad, n_emci : int, default=79, 45
        People in each class.
    effect : float, default=1.0
        Scales every difference between the classes, age and sex included; 0 leaves none.
    n_visits : int, default=1
        Scans of each person. They differ only by dose, noise and, in scanner space, pose.
    subtypes : bool, default=False
        If True, both classes lose the same amount on average, but each AD patient loses more
        on one side and less on the other. No linear rule can find that.
    voxel_size : float, default=2.0
        In millimetres. 2 gives SPM8's 79×95×68 grid, and more gives a quicker phantom.
    space : {"mni", "scanner"}, default="mni"
        "scanner" gives the same people as they would leave a scanner: each head has a scalp, a
        neck, and its own size, shape and pose. The voxels are three quarters of ``voxel_size``,
        which by default is ADNI's 160×160×96 grid.
    output_dir : path, optional
        A new or empty folder to which the images and their table are written. By default they
        stay in memory.
    layout : {"plain", "adni", "caps", "bids"}, default="plain"
        How that folder is arranged.
    file_format : {"nifti", "dicom"}, default="nifti"
        "dicom" writes a folder of slices for each scan, in the "plain" or "adni" layout.
    random_state : int, RandomState or None, default=0
        Seed.
    progress : bool, default=False
        Show a progress bar.

    Returns
    -------
    PhantomCohort
        Its ``table`` also has the true ``severity`` and ``asymmetry``, and its ``source`` is
        the written table.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> make_pet_cohort(3, 2, voxel_size=6)
    <Cohort of 5 scans from 5 people: AD (3); EMCI (2)>
    """
    for name, count in {"n_ad": n_ad, "n_emci": n_emci, "n_visits": n_visits}.items():
        check_scalar(count, name, Integral, min_val=1)
    check_scalar(effect, "effect", Real, min_val=0, max_val=3)
    check_scalar(voxel_size, "voxel_size", Real, min_val=1, max_val=16)
    check_layout(output_dir, layout, space, file_format)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    anatomy = load_anatomy(voxel_size)
    people = _draw_people(rng, n_ad, n_emci, effect, subtypes)
    streams = rng.spawn(len(people))
    visits = in_threads(
        lambda row: _simulate(anatomy, people.iloc[row], n_visits, space, streams[row]),
        range(len(people)),
    )
    imgs = [i for own in progress_bar(visits, "Simulating", len(people), progress) for i in own]

    table = people.loc[people.index.repeat(n_visits)].reset_index(drop=True)
    table.insert(1, "visit", [f"M{6 * visit:03d}" for visit in range(n_visits)] * len(people))
    table.insert(1, "image", table["subject"] + "_" + table["visit"])
    for image, subject in zip(imgs, table["subject"], strict=True):
        image.extra["subject"] = subject
    source = None
    if output_dir is not None:
        source, paths = write_cohort(imgs, table, output_dir, layout, space, file_format)
        table["image"] = paths
        imgs = list(map(with_subject, paths, table["subject"], strict=True))

    gap = 0 if subtypes else effect * (_SEVERITY["AD"][0] - _SEVERITY["EMCI"][0])
    deficit = blur(gap * anatomy.grey * anatomy.deficit, anatomy.grid, float(np.mean(_SITE_FWHM)))
    return PhantomCohort(
        imgs=imgs,
        labels=np.array(table["label"].tolist()),
        subjects=np.array(table["subject"].tolist()),
        classes=("EMCI", "AD"),
        table=table,
        source=source,
        deficit_img=anatomy.grid.to_image(deficit, SYNTHETIC_MARK),
    )


def _draw_people(
    rng: np.random.Generator, n_ad: int, n_emci: int, effect: float, subtypes: bool
) -> pd.DataFrame:
    is_ad = rng.permutation(np.arange(n_ad + n_emci) < n_ad)
    n_people, disease = len(is_ad), effect * is_ad

    def between(emci: float, ad: float, share: np.ndarray = disease) -> np.ndarray:
        return emci + share * (ad - emci)

    linear = disease * (not subtypes)  # with subtypes, nothing moves a class's mean
    mean, spread = (
        between(*ends, linear) for ends in zip(_SEVERITY["EMCI"], _SEVERITY["AD"], strict=True)
    )
    sides = rng.choice([-1, 1], n_people) * rng.normal(0.2, 0.04, n_people)
    return pd.DataFrame(
        {
            "subject": [f"sub-{number:03d}" for number in range(1, n_people + 1)],
            "label": np.where(is_ad, "AD", "EMCI"),
            "age": rng.normal(between(_AGE["EMCI"], _AGE["AD"], linear), 7).clip(55, 92).round(1),
            "sex": np.where(
                rng.random(n_people) < between(_WOMEN["EMCI"], _WOMEN["AD"], linear), "F", "M"
            ),
            "site": (901 + rng.integers(len(_SITE_FWHM), size=n_people)).astype(str),
            "severity": rng.normal(mean, spread).round(4),
            "asymmetry": (rng.normal(0, 0.02, n_people) + subtypes * disease * sides).round(4),
        }
    )


def _simulate(
    anatomy: Anatomy, person: pd.Series, n_visits: int, space: str, rng: np.random.Generator
) -> list[nib.Nifti1Image]:
    """Return one person's scans."""
    loss = anatomy.deficit * np.float32(person["severity"] + person["asymmetry"] * anatomy.side)
    overall = 1 - 0.003 * (person["age"] - 75) + 0.01 * (person["sex"] == "F")
    grid, fwhm = anatomy.grid, _SITE_FWHM[int(person["site"]) - 901]
    regional = 0.04 * smooth_noise(rng, grid, 30) + 0.04 * smooth_noise(rng, grid, 12)
    grey_uptake = (overall + regional - loss).clip(0)
    if space == "scanner":
        grid = scanner_grid(anatomy)
        visits = scan_head(anatomy, grey_uptake.astype(np.float32), fwhm, n_visits, rng)
    else:
        uptake = anatomy.grey * grey_uptake
        uptake += WHITE_MATTER_UPTAKE * anatomy.white
        uptake = blur(uptake, grid, fwhm)
        # What normalisation leaves misaligned: a smooth displacement of about 1 mm, to first order.
        for slope in np.gradient(uptake, *grid.spacing.tolist()):
            uptake += slope * smooth_noise(rng, grid, 30)
        visits = [uptake] * n_visits
    return [_add_noise(uptake, grid, rng) for uptake in visits]


def _add_noise(uptake: np.ndarray, grid: Grid, rng: np.random.Generator) -> nib.Nifti1Image:
    uptake = uptake.clip(0) + 0.03  # scatter
    dose = rng.lognormal(np.log(8000), 0.2)
    noisy = np.abs(uptake + 0.03 * np.sqrt(uptake) * smooth_noise(rng, grid, 5))
    return grid.to_image(dose * noisy, SYNTHETIC_MARK)

"""Write a phantom as labs hold their scans: plain, ADNI, Clinica CAPS or BIDS derivatives."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

import nibabel as nib
import pandas as pd
from isal import igzip

from ..storage import staged
from .dicom import write_series

# The table's file name, its content, and each image's path.
Arrangement = tuple[str, pd.DataFrame, list[str]]

_ADNI_LEVEL = "Coreg, Avg, Std Img and Vox Siz, Uniform Resolution"
_BIDS_ABOUT = {
    "Name": "Synthetic FDG phantom",
    "BIDSVersion": "1.9.0",
    "DatasetType": "derivative",
    "GeneratedBy": [{"Name": "fdnn_neuro"}],
}


def check_layout(
    folder: str | os.PathLike | None, layout: str, space: str, file_format: str
) -> None:
    """Refuse unknown or clashing choices, or a folder that holds something already."""
    if space not in ("mni", "scanner"):
        raise ValueError(f"space must be 'mni' or 'scanner', not {space!r}.")
    if file_format not in ("nifti", "dicom"):
        raise ValueError(f"file_format must be 'nifti' or 'dicom', not {file_format!r}.")
    if layout in ("caps", "bids") and (space, file_format) != ("mni", "nifti"):
        raise ValueError(f"The layout {layout!r} holds normalised NIfTI. Use 'plain' or 'adni'.")
    if layout not in _LAYOUTS:
        raise ValueError(f"layout must be one of {', '.join(_LAYOUTS)}, not {layout!r}.")
    if folder is None and (layout, file_format) != ("plain", "nifti"):
        raise ValueError("A layout or a file format needs an output_dir to be written to.")
    if folder is not None and Path(folder).exists() and any(Path(folder).iterdir()):
        raise FileExistsError(f"{folder}: is not empty. Give a new folder for the phantom.")


def write_cohort(
    imgs: list[nib.Nifti1Image],
    table: pd.DataFrame,
    folder: str | os.PathLike,
    layout: str,
    space: str,
    file_format: str,
) -> tuple[Path, list[str]]:
    """Write the images and their table, and return the paths of both."""
    folder = Path(folder).absolute()
    name, written, paths = _LAYOUTS[layout](table)
    if space == "scanner":  # SPM's prefix says that a file is normalised
        paths = [path.replace("/wADNI_", "/ADNI_") for path in paths]
    with staged(folder) as staging:
        for row, (image, scan) in enumerate(zip(imgs, table.itertuples(), strict=True)):
            file = staging / paths[row]
            if file_format == "dicom":
                paths[row], slice_name = _as_series(paths[row])
                (staging / paths[row]).mkdir(parents=True)
                write_series(
                    image,
                    staging / paths[row] / slice_name,
                    f"{_date(scan.visit):%Y%m%d}",
                    scan.site,
                )
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                content = image.to_bytes()
                file.write_bytes(
                    igzip.compress(content, mtime=0) if file.suffix == ".gz" else content
                )
        if "image" in written:
            written["image"] = paths
        written.to_csv(staging / name, sep="," if layout == "adni" else "\t", index=False)
        if layout == "bids":
            (staging / "dataset_description.json").write_text(json.dumps(_BIDS_ABOUT), "utf-8")
    return folder / name, [str(folder / path) for path in paths]


def _as_series(path: str) -> tuple[str, str]:
    """Return the folder that takes a NIfTI file's place, and its slices' name with "{}"."""
    if path.startswith("ADNI/"):
        folder, _, name = path.rpartition("/")
        return folder, re.sub(r"(_S\d+_I\d+)\.nii", r"_{}\1.dcm", name.removeprefix("w"))
    return path.removesuffix(".nii.gz"), "{:04d}.dcm"


def _date(visit: str) -> pd.Timestamp:
    return pd.Timestamp("2011-09-14") + pd.DateOffset(months=int(visit[1:]))


def _plain(table: pd.DataFrame) -> Arrangement:
    paths = [f"images/{name}.nii.gz" for name in table["image"]]
    return "participants.tsv", table.assign(image=paths), paths


def _adni(table: pd.DataFrame) -> Arrangement:
    rows, paths = [], []
    level = _ADNI_LEVEL.replace(" ", "_")
    for number, scan in enumerate(table.itertuples(), start=9000001):
        person, months = f"{scan.site}_S_{9000 + int(scan.subject[4:])}", int(scan.visit[1:])
        date = _date(scan.visit)
        rows.append(
            {
                "Image Data ID": f"I{number}",
                "Subject": person,
                "Group": scan.label,
                "Sex": scan.sex,
                "Age": scan.age,
                "Visit": f"m{months:02d}" if months else "bl",
                "Modality": "PET",
                "Description": _ADNI_LEVEL,
                "Acq Date": f"{date.month}/{date.day:02d}/{date.year}",
            }
        )
        paths.append(  # ADNI repeats the whole level as a folder, which is too long for Windows
            f"ADNI/{person}/Coreg,_Avg/{date:%Y-%m-%d}_09_00_00.0/I{number}/"
            f"wADNI_{person}_PT_{level}_Br_{date:%Y%m%d}_S{number - 8000000}_I{number}.nii"
        )
    return "collection.csv", pd.DataFrame(rows), paths


def _participants(table: pd.DataFrame) -> pd.DataFrame:
    names = {"subject": "participant_id", "label": "diagnosis"}
    return table[["subject", "label", "age", "sex", "site"]].rename(columns=names)


def _caps(table: pd.DataFrame) -> Arrangement:
    paths = [
        f"subjects/{scan.subject}/ses-{scan.visit}/pet_linear/{scan.subject}_ses-{scan.visit}_"
        "trc-18FFDG_pet_space-MNI152NLin2009cSym_desc-Crop_res-1x1x1_suvr-pons2_pet.nii.gz"
        for scan in table.itertuples()
    ]
    return "participants.tsv", _participants(table).assign(session_id="ses-" + table.visit), paths


def _bids(table: pd.DataFrame) -> Arrangement:
    paths = [
        f"{scan.subject}/ses-{scan.visit}/pet/{scan.subject}_ses-{scan.visit}_trc-FDG_"
        "space-MNI152NLin2009aSym_desc-preproc_pet.nii.gz"
        for scan in table.itertuples()
    ]
    return "participants.tsv", _participants(table).drop_duplicates(), paths


_LAYOUTS: dict[str, Callable[[pd.DataFrame], Arrangement]] = {
    "plain": _plain,
    "adni": _adni,
    "caps": _caps,
    "bids": _bids,
}

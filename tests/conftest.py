from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import settings

from fdnn_neuro import run_study
from fdnn_neuro.datasets import make_pet_cohort

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache_of_its_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FDNN_NEURO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def outside_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def cohort():
    return make_pet_cohort(24, 16, effect=1.5, voxel_size=6)


@pytest.fixture(scope="session")
def study(cohort):
    return run_study(
        cohort, ["z=-32", "z=34", "z=10:40", "volume"], cv=4, n_permutations=0, progress=False
    )


@pytest.fixture(scope="session")
def altered():
    """Return a function that copies an image with ``values[where] = value``."""

    def alter(image, where, value):
        values = np.array(image.dataobj)
        values[where] = value
        return nib.Nifti1Image(values, image.affine)

    return alter

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

from fdnn_neuro.datasets import make_pet_cohort

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("tutorial", sorted(ROOT.glob("tutorials/plot_*.py")), ids=lambda p: p.name)
def test_a_tutorial_runs_and_draws(tutorial, tmp_path, monkeypatch):
    matplotlib.use("agg")
    from matplotlib import pyplot

    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(tutorial))
    assert pyplot.get_fignums()
    pyplot.close("all")


def test_the_readmes_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    phantom = make_pet_cohort(7, 6, voxel_size=12, output_dir="PET")
    phantom.table[["subject", "label"]].to_csv("scans.csv", index=False)
    Path("new_scan.nii.gz").write_bytes(Path(phantom.imgs[0]).read_bytes())
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    exec(example, {})
    assert "In synthetic scans of 13 people" in Path("report.html").read_text("utf-8")

"""Scans under the template's outline, where a failed registration is seen at a glance."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..imaging.cuts import draw
from .style import Canvas, margins, prepare, styled, whole

_PANEL_INCHES = 4.2


@styled
def plot_outlines(
    scans: pd.DataFrame,
    pictures: np.ndarray,
    outline: np.ndarray,
    n_scans: int = 6,
    *,
    synthetic: bool = False,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw three cuts through the worst scans, under the edges of the brain and its white matter.

    Parameters
    ----------
    scans, pictures, outline
        The attributes of those names of a :class:`~fdnn_neuro.CohortCheck`.
    n_scans : int, default=6
        How many to draw. Flagged scans come first, and then those of the lowest quality.
    synthetic : bool, default=False
        Stamp the figure as showing a phantom.
    figure : Figure or SubFigure, optional
    axes : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fdnn_neuro import check_cohort, plotting
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> check = check_cohort(make_pet_cohort(2, 2, voxel_size=6))
    >>> shown = check.scans, check.pictures, check.outline
    >>> len(plotting.plot_outlines(*shown, synthetic=True, figure=Figure()).axes)
    4
    """
    if pictures is None:
        raise ValueError("Images without geometry have no outline. Use plot_scans.")
    rows = worst_first(scans)[:n_scans]
    n_columns = min(len(rows), 2)
    n_rows = -(-len(rows) // n_columns)
    height = n_rows * (_PANEL_INCHES * outline.shape[0] / outline.shape[1] + 0.28) + 0.2
    figure = prepare(figure, axes, n_columns * _PANEL_INCHES, height, synthetic=synthetic)
    cells = figure.add_gridspec(n_rows, n_columns, wspace=0.03, **margins(figure, 0, 0, 0.2, 0.25))
    for number, row in enumerate(rows):
        panel, scan = figure.add_subplot(cells[number]), scans.iloc[row]
        panel.imshow(draw(pictures[row], outline))
        panel.set_axis_off()
        quality = f", quality {scan['quality']:.2f}" * pd.notna(scan["quality"])
        panel.set_title(f"{scan['subject']}{quality}", size=9)
    return whole(figure)


def worst_first(scans: pd.DataFrame) -> list[int]:
    """Return row numbers: the flagged scans first, and then by rising quality or likeness."""
    measures = scans.reindex(columns=["quality", "likeness"]).fillna(-1)
    keys = measures["likeness"], measures["quality"], scans["flags"] == ""
    return np.lexsort(keys).tolist()

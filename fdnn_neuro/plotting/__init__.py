"""Every figure of the reports, drawn from a study's tables and maps.

Each function returns a matplotlib figure. It draws in ``figure`` if one is given, and otherwise
in a new pyplot figure.
"""

from .accuracy import plot_error_boxes, plot_roc, plot_slice_profile
from .brains import plot_group_means, plot_scans

__all__ = ["plot_error_boxes", "plot_group_means", "plot_roc", "plot_scans", "plot_slice_profile"]

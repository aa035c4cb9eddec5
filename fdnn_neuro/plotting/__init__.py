"""Every figure of the reports, drawn from a study's or a decoder's tables and maps.

Each function returns a matplotlib figure. It draws in ``axes`` or ``figure`` if one is given, and
otherwise in a new pyplot figure, whose PDF files hold no Type 3 fonts. A plot of several panels
takes the place of its ``axes``.
"""

from .accuracy import plot_calibration, plot_error_boxes, plot_learning_curve, plot_roc
from .maps import (
    plot_class_patterns,
    plot_difference,
    plot_eigenimages,
    plot_group_means,
    plot_pattern,
)
from .one_scan import plot_attribution, plot_slice_evidence, plot_standing
from .outlines import plot_outlines
from .profile import plot_slice_profile
from .thumbnails import plot_scans

__all__ = [
    "plot_attribution",
    "plot_calibration",
    "plot_class_patterns",
    "plot_difference",
    "plot_eigenimages",
    "plot_error_boxes",
    "plot_group_means",
    "plot_learning_curve",
    "plot_outlines",
    "plot_pattern",
    "plot_roc",
    "plot_scans",
    "plot_slice_evidence",
    "plot_slice_profile",
    "plot_standing",
]

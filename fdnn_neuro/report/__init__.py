"""Self-contained HTML pages, made from plain tables and images."""

from .document import Report
from .headline import headline
from .pages import render_check, render_registrations
from .scan_page import render_index, render_scan
from .study_page import render_study

__all__ = [
    "Report",
    "headline",
    "render_check",
    "render_index",
    "render_registrations",
    "render_scan",
    "render_study",
]

"""Tell whose a scan is from the scan itself.

scikit-learn hands an estimator a subset of images, and usually not their groups. A cohort's images
therefore carry their subject, so that one person's scans stay together in every inner split.
"""

from collections.abc import Collection
from pathlib import Path

from .filenames import named_subject


class ScanPath(str):
    """A path that knows its subject."""

    subject: str | None = None


def with_subject(path: str, subject: str) -> ScanPath:
    """Return ``path`` marked with its subject."""
    marked = ScanPath(path)
    marked.subject = subject
    return marked


def people_of(imgs: object) -> list[str] | None:
    """Return a name for each image's person, or None unless ``imgs`` is a list of images."""
    if isinstance(imgs, str) or not isinstance(imgs, Collection):
        return None
    return [_person(img) or f"image {number}" for number, img in enumerate(imgs)]


def _person(img: object) -> str | None:
    if isinstance(img, str | Path):
        return getattr(img, "subject", None) or named_subject(Path(img))
    return getattr(img, "extra", {}).get("subject")

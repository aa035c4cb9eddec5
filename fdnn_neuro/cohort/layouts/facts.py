"""What a path can state about a scan."""

from collections.abc import Mapping
from typing import NamedTuple

PET = "PET"
PREFIX = "SPM prefix"
# The letters that SPM and CAT12 put before a name: smoothed, modulated, warped, resliced, averaged,
# or a tissue.
SPM_LETTERS = r"(?:s[0-9]*|mean|m0?|w|r|[cp][1-6]){0,8}"


class Facts(NamedTuple):
    """What a scan's name and folders state. Whatever they do not is empty.

    Attributes
    ----------
    layout : {"plain", "ADNI", "BIDS", "CAPS"}
    person, image_id, session : str
    date : str
        The day of the scan, as YYYY-MM-DD.
    latest_date : str
        The day on which the file was made, which the scan cannot be later than.
    modality : str
        "PET", or the name of another kind of image.
    tracer : str
    processing : mapping
        Everything else that the layout states. Scans are alike only if all of it agrees.
    merits : int
        Among one session's files, the one with the most is the usual one to analyse.
    """

    layout: str = "plain"
    person: str = ""
    image_id: str = ""
    session: str = ""
    date: str = ""
    latest_date: str = ""
    modality: str = ""
    tracer: str = ""
    processing: Mapping[str, str] = {}
    merits: int = 0

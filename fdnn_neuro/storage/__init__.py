"""Writing files safely: atomic moves, spreadsheet-proof tables, and versioned archives."""

from .archive import read_archive, write_archive
from .files import check_not_input, check_not_locked, is_present, staged, write_table
from .folders import exclusive, staged_together

__all__ = [
    "check_not_input",
    "check_not_locked",
    "exclusive",
    "is_present",
    "read_archive",
    "staged",
    "staged_together",
    "write_archive",
    "write_table",
]

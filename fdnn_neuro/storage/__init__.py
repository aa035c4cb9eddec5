"""Writing files safely: atomic moves, spreadsheet-proof tables, and versioned archives."""

from .archive import read_archive, write_archive
from .files import check_not_input, check_not_locked, staged, write_table

__all__ = [
    "check_not_input",
    "check_not_locked",
    "read_archive",
    "staged",
    "write_archive",
    "write_table",
]

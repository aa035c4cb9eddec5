"""Writing files safely: atomic moves, spreadsheet-proof tables, and versioned archives."""

from .archive import read_archive, write_archive
from .files import check_not_input, staged, write_table

__all__ = ["check_not_input", "read_archive", "staged", "write_archive", "write_table"]

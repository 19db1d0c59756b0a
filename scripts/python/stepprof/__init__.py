"""Finds stepprof's library. Importing this package neither loads it nor profiles anything."""

from ._files import library_path

__all__ = ["library_path"]

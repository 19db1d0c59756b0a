"""
Finds stepprof's library, and hands it to Ray's workers.

Importing this package neither loads the library nor profiles anything.
"""

from ._command import SettingError
from ._files import library_path
from ._ray import runtime_env

__all__ = ["SettingError", "library_path", "runtime_env"]

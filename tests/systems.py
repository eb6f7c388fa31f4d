"""What tests need to know of the system that they run on."""

import ctypes
import sys
import sysconfig
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
COMMAND = str(Path(sysconfig.get_path("scripts"), "invasion-core"))


def not_on_windows(reason):
    return pytest.mark.skipif(WINDOWS, reason=f"Windows {reason}")


starts_workers = pytest.mark.skipif(WINE, reason="process pools hang under Wine")

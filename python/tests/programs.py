"""Other makers' programs, which `scripts/test` installs if it can."""

import os
import shutil

import pytest


def find_program(*names):
    """The first of these names or paths that can be run. With none the test is skipped or, under CI, fails."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{names[0]} is not installed")

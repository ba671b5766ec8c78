"""Programs that some tests need. `.ci/install-programs` installs them."""

import os
import shutil

import pytest


def program(name, package=None):
    """Its path. Without it the test is skipped, except in CI, where that would hide a fault."""
    if not (path := shutil.which(name)):
        reason = f"{name} is not installed. On Debian: sudo apt-get install {package or name}"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return path

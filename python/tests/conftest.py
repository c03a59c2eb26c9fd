import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from servers import Server

import ticklake
import ticklake.otp


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "market"
    subprocess.run([sys.executable, "-m", "ticklake", "demo", path], check=True, stdout=subprocess.DEVNULL)
    return path


@pytest.fixture
def market(demo, tmp_path):
    """A copy of the demo database, which a test may change."""
    return ticklake.open(shutil.copytree(demo, tmp_path / "market"))


@pytest.fixture
def serve():
    """Starts a `Server` for each call, and kills them all after the test."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **environment: servers.enter_context(Server(*arguments, **environment))


@pytest.fixture
def command_on_path(tmp_path_factory, monkeypatch):
    """Makes `ticklake` the command of the package under test, whatever else is installed."""
    command = tmp_path_factory.mktemp("bin") / "ticklake"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m ticklake "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", str(command.parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(Path(ticklake.__file__).resolve().parents[1]))


@pytest.fixture
def otp(monkeypatch):
    """`ticklake.otp`, with settings that do not depend on the machine and that a test may change."""
    for name, value in {"tz": "America/New_York", "default_db": None, "default_symbol": None, "databases": {}}.items():
        monkeypatch.setitem(vars(ticklake.otp.config), name, value)
    return ticklake.otp

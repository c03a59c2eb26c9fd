import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from servers import LARGE_ROWS, Server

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


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A database whose table `trade` is far larger than a socket's buffers. The square of its last `size` overflows."""
    rows = np.arange(LARGE_ROWS)
    time = np.datetime64("2024-01-02", "ns") + rows * 1000
    ticks = pa.table({"time": time, "price": rows / 4, "size": np.append(rows[:-1], 2**40)})
    db = ticklake.open(tmp_path_factory.mktemp("large"))
    db.ingest("trade", ticks, id_value="ACME")
    return db.path


@pytest.fixture(scope="module")
def server(demo):
    """A server of the demo database, for tests that change nothing."""
    with Server(demo) as server:
        yield server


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


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_is_heard():
    """A shell's background job ignores Ctrl-C, and so would every process that the tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)

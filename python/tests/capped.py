"""Runs the command under a cap on its memory and its time. It needs Linux."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT_MB = 64
# What docs/limits.md allows beyond the limit, on two threads.
CAP_MB = LIMIT_MB + 200
CALL_MB = 10
CPU_SECONDS = 30


def own_megabytes(pid):
    """Anonymous memory. Mapped files do not count, since the kernel takes their pages back at need."""
    _, found, rest = Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")
    return int(rest.split()[0]) / 1024 if found else 0


def refusal(*arguments, stdin=b"", limit=LIMIT_MB, cap=CAP_MB):
    """The message with which the command exits with status 2, or None if it succeeds. Anything else fails the test."""
    environment = os.environ | {"TICKLAKE_MEMORY": f"{limit}MB", "TICKLAKE_THREADS": "2"}
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as messages:
        given.write(stdin)
        given.seek(0)
        command = [sys.executable, "-m", "ticklake", *map(str, arguments)]
        process = subprocess.Popen(command, stdin=given, stdout=subprocess.DEVNULL, stderr=messages, env=environment)
        try:
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            while process.poll() is None:
                assert own_megabytes(process.pid) <= cap
                time.sleep(0.002)
        finally:
            process.kill()
            process.wait()
        messages.seek(0)
        message = messages.read().decode()
    assert process.returncode in (0, 2), message
    return message if process.returncode else None

"""What the benchmarks share."""

import os
import subprocess
import time


def verdict(met):
    return "met" if met else "MISSED"


def call(*command):
    """Run a command. Returns its CPU seconds, with its children's, and its wall seconds."""
    began = time.monotonic()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL, env={**os.environ, "DEBUGINFOD_URLS": ""})
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, command
    return usage.ru_utime + usage.ru_stime, time.monotonic() - began

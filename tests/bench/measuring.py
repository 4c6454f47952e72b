"""What the benchmarks share."""

import contextlib
import os
import subprocess
import time

import pytest


def verdict(met):
    return "met" if met else "MISSED"


@contextlib.contextmanager
def unless_missing():
    """Leave out what needs a program that is not installed, and say so."""
    try:
        yield
    except pytest.skip.Exception as reason:
        print(f"skipped: {reason}")


def call(*command):
    """Run a command. Returns its CPU seconds, with its children's, and its wall seconds."""
    began = time.monotonic()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL, env={**os.environ, "DEBUGINFOD_URLS": ""})
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, command
    return usage.ru_utime + usage.ru_stime, time.monotonic() - began

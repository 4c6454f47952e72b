import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import AS_NOBODY, MACHINE, TOOL, Target, need_root


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "alone: needs the machine to itself, because it measures shares, rates or "
        "pauses, counts on the tool keeping up with its target, or takes every core")
    config.addinivalue_line(
        "markers", "machine(name): is about x86_64 or aarch64, and does not exist on the other")


def pytest_collection_modifyitems(items):
    """A test for another machine is left out and not skipped, since in CI nothing may skip."""
    items[:] = [item for item in items
                if all(marker.args == (MACHINE,) for marker in item.iter_markers("machine"))]


def pytest_runtest_setup(item):
    if item.get_closest_marker("alone") and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.fail("this test must run alone: with -n, pass -m 'not alone'", pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI nothing may skip."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("ATTACH_PROF_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which ATTACH_PROF_NO_SKIPS forbids: {report.longrepr}"


@pytest.fixture
def start():
    """Start targets that end with the test."""
    started = []

    def start_target(*command, **options):
        started.append(Target(*command, **options))
        return started[-1]

    yield start_target
    for target in started:
        target.close()


@pytest.fixture
def until_the_end():
    """Kill the `process` of each tool that is passed through this when the test ends."""
    started = []

    def keep(tool):
        started.append(tool)
        return tool

    yield keep
    for tool in started:
        tool.process.kill()
        tool.process.communicate()


@pytest.fixture
def public_dir():
    """A directory that every user can read and write."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture
def nobody_tool(public_dir):
    """For `tool=`: the tool, run by an unprivileged user."""
    need_root()
    return (*AS_NOBODY, shutil.copy(TOOL, public_dir))

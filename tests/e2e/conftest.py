import collections
import os
import shutil
import tempfile
import zlib
from pathlib import Path

import pytest

from harness import AS_NOBODY, EMULATED, MACHINE, TOOL, Target, need_root


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "alone: needs the machine to itself, because it measures shares, rates or "
        "pauses, counts on the tool keeping up with its target, or takes every core")
    config.addinivalue_line(
        "markers", "machine(name): is about x86_64 or aarch64, and does not exist on the other")


def with_one_case_when_alone(items):
    """
    For CI's second pass, whose aim is to have the sanitizers watch each test's path through the
    tool. The cases of a test that runs alone mostly measure the same thing on another toolchain or
    release. Which one is kept varies from test to test. Those of the torture suite all differ.
    """
    cases = collections.defaultdict(list)
    for item in items:
        is_repeat = item.get_closest_marker("alone") and item.path.name != "test_torture.py"
        cases[item.nodeid.partition("[")[0] if is_repeat else item.nodeid].append(item)
    return [group[zlib.crc32(group[0].originalname.encode()) % len(group)]
            for group in cases.values()]


def pytest_collection_modifyitems(items):
    """A test for another machine is left out and not skipped, since in CI nothing may skip."""
    items[:] = [item for item in items
                if all(marker.args == (MACHINE,) for marker in item.iter_markers("machine"))]
    if os.environ.get("ATTACH_PROF_ONE_CASE"):
        items[:] = with_one_case_when_alone(items)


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


def pytest_runtest_logreport(report):
    """A guest that is ended for taking too long never gets to the summary."""
    if EMULATED and report.failed:
        print(f"\n{report.longreprtext[-2000:]}", flush=True)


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

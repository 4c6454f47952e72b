"""What the tests of dump, check, top and the refusals share."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import build, call_number, children, need_root, run, wait_until


def dump(pid, *arguments, **options):
    return json.loads(run("dump", "-p", pid, "-f", "json", *arguments, **options).stdout)


def check(pid, *arguments, **options):
    result = run("check", "-p", pid, "-f", "json", *arguments, **options)
    (process,) = json.loads(result.stdout)["processes"]
    return process


def thread_states(pid):
    """For each thread, its state and how often it has been on a core."""
    return {task.name: ((task / "stat").read_text().rpartition(") ")[2][0],
                        (task / "schedstat").read_text().split()[2])
            for task in Path(f"/proc/{pid}/task").iterdir()}


def settle(pid):
    """Wait until every thread is blocked. Equal readings prove that none ran in between."""
    def is_still():
        with contextlib.suppress(OSError):
            states = thread_states(pid)
            is_blocked = all(state != "R" for state, _ in states.values())
            return is_blocked and states == thread_states(pid)
    wait_until(is_still, "the threads to block")
    return pid


def blocked_in(pid, *calls):
    """Wait until the process, or else a descendant, rests in one of the calls. Gives its pid."""
    def find(pid):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/syscall").read_text().split()[0] in numbers:
                return pid
        return next(filter(None, map(find, children(pid))), None)
    numbers = {str(call_number(call)) for call in calls}
    return settle(wait_until(lambda: find(pid), f"a process in {calls}"))


def strip_libc(directory):
    """Put there a copy of the C library that has only its exported names."""
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    subprocess.run(["objcopy", "-S", "-R.note.gnu.build-id", "-R.gnu_debuglink", libc,
                    directory / "libc.so.6"], check=True, stderr=subprocess.DEVNULL)


def locks(start, *scenario):
    """The pid of a tests/targets/locks.c that has played its scenario to the end."""
    return settle(start(build("locks.c"), *scenario).pid)


@contextlib.contextmanager
def cgroup(controller):
    """A new version 1 cgroup. Processes that are left in it go back to its parent."""
    need_root()
    parent = Path("/sys/fs/cgroup", controller)
    if not os.access(parent / "tasks", os.W_OK):
        pytest.skip(f"needs a writable version 1 {controller} cgroup")
    group = parent / f"attach-prof-test-{os.getpid()}"
    group.mkdir()

    def remove():
        with contextlib.suppress(OSError):
            for pid in (group / "cgroup.procs").read_text().split():
                (parent / "cgroup.procs").write_text(pid)
            group.rmdir()
            return True
    try:
        yield group
    finally:
        wait_until(remove, "the cgroup to go")

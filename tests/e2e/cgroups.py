"""Groups as systemd and container runtimes lay them out, with no need for either."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import need_root, wait_until

MOUNTS = Path("/sys/fs/cgroup")


def systemd_hierarchy():
    """Of version 1 if there is one, and else the unified one."""
    need_root()
    for root in (MOUNTS / "systemd", MOUNTS / "unified", MOUNTS):
        if os.access(root / "cgroup.procs", os.W_OK):
            return root
    pytest.skip("needs a writable cgroup hierarchy")


@contextlib.contextmanager
def cgroup_tree():
    """Gives place(pid, path), which moves a process below a new slice and returns the directory."""
    top = systemd_hierarchy() / f"attachproftest{os.getpid()}.slice"
    top.mkdir()

    def place(pid, path):
        (top / path).mkdir(parents=True, exist_ok=True)
        (top / path / "cgroup.procs").write_text(str(pid))
        return top / path

    def remove():
        with contextlib.suppress(OSError):
            for group, _, _ in os.walk(top, topdown=False):
                for pid in Path(group, "cgroup.procs").read_text().split():
                    (top.parent / "cgroup.procs").write_text(pid)
                os.rmdir(group)
            return True
    try:
        yield place
    finally:
        wait_until(remove, "the cgroups to go")

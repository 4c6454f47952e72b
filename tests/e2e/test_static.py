"""The static binary needs nothing but /proc."""

import shutil

import pytest

from harness import STATIC, build, need_root, record, run, shares


def test_it_is_under_4_mb():
    assert STATIC.stat().st_size < 4_000_000


@pytest.mark.alone
def test_it_profiles_from_an_empty_chroot(start, tmp_path):
    need_root()
    shutil.copy(STATIC, tmp_path / "attach-prof")
    (tmp_path / "proc").mkdir()
    jailed = ("unshare", "--mount", "sh", "-c",
              'mount --rbind /proc "$0/proc" && exec chroot "$0" /attach-prof "$@"', tmp_path)
    report = record(start(build("split.c"), 1, 0).pid, tool=jailed, duration="0.5")
    assert shares(report["stacks"])["sixty"] > 30
    assert all(stack["complete"] for stack in report["stacks"])
    assert {module["found_in"] for module in report["modules"]} == {"target_root", "memory"}

    refusal = run("-m", "alloc", "--", "/attach-prof", "--version", tool=jailed, status=1)
    assert "libattach-prof.so: it is not in /, /../lib or /" in refusal.stderr
    assert refusal.stdout == ""

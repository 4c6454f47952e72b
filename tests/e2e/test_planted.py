"""Root among another user's files: the links, FIFOs and names that they chose lead nowhere."""

import json
import os
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from binaries import all_functions, heaviest, in_container, output_of, record_until, split_debug
from harness import AS_NOBODY, TIMEOUT, TOOL, Recording, Target, build, functions, need_root, run
from profiles import shop

NOBODY = 65534
SECRET = "0 7fffffffffff top_secret\n"


@pytest.fixture
def theirs(public_dir):
    """A directory of the other user's."""
    need_root()
    directory = public_dir / "theirs"
    directory.mkdir()
    return give_away(directory)


@pytest.fixture
def secret(public_dir):
    """A file that only root can use, alone in such a directory."""
    (public_dir / "private").mkdir(0o700)
    path = public_dir / "private/secret"
    path.write_text(SECRET)
    path.chmod(0o600)
    return path


@pytest.fixture
def saved(public_dir):
    return shop().save(public_dir / "shop")


def give_away(path):
    os.lchown(path, NOBODY, NOBODY)
    return path


def plant(link, destination):
    link.symlink_to(destination)
    return give_away(link)


def check_untouched(secret):
    assert secret.read_text() == SECRET and os.listdir(secret.parent) == [secret.name]


def test_no_command_writes_through_their_link(start, theirs, secret, saved):
    link, pid = plant(theirs / "out.txt", secret), start(build("two_loads.c")).pid
    for command in (["report", saved], ["diff", saved, saved], ["-p", pid, "-d", "0.1s"],
                    *([name, "-p", pid] for name in ("dump", "check", "heap")),
                    ["watch", "-p", pid, "-d", "0.1s", "--when", "exit"]):
        assert f"{link} is a link that another user" in run(*command, "-o", link, status=1).stderr
    check_untouched(secret)


def test_nor_through_one_on_the_way(theirs, secret, saved, tmp_path):
    plant(theirs / "directory", secret.parent)
    plant(theirs / "dangling", secret.parent / "new")
    (tmp_path / "mine").symlink_to(plant(theirs / "link", secret))
    for path in (theirs / "directory/secret", theirs / "directory/new", theirs / "dangling",
                 tmp_path / "mine", f"/proc/self/root{theirs}/link"):
        assert "planted" in run("report", saved, "-o", path, status=1).stderr
    check_untouched(secret)


def test_nor_through_a_link_of_ours_that_they_moved(theirs, secret, saved):
    (theirs / "ours").symlink_to(secret)
    os.link(theirs / "ours", theirs / "twin", follow_symlinks=False)
    assert "planted" in run("report", saved, "-o", theirs / "twin", status=1).stderr
    (theirs / "older").symlink_to(secret)
    os.utime(theirs / "older", (time.time() - 60,) * 2, follow_symlinks=False)
    output_of(*AS_NOBODY, "mv", theirs / "older", theirs / "moved")
    assert "planted" in run("report", saved, "-o", theirs / "moved", status=1).stderr
    check_untouched(secret)


def test_a_hard_link_is_replaced_and_a_decoy_is_not_given_the_report(public_dir, secret, saved):
    need_root()
    os.link(secret, public_dir / "linked")
    (public_dir / "decoy").touch()
    give_away(public_dir / "decoy")
    run("report", saved, "-o", public_dir / "linked", "-o", public_dir / "decoy")
    check_untouched(secret)
    assert (public_dir / "linked").read_text().startswith("shop")
    assert (public_dir / "decoy").stat().st_uid == 0


def test_their_fifo_and_a_linked_device_are_refused(theirs, saved):
    os.mkfifo(theirs / "fifo")
    with open(os.open(give_away(theirs / "fifo"), os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert "FIFO that another user" in run("report", saved, "-o", theirs / "fifo",
                                               status=1).stderr
        assert reader.read() == ""
    os.mknod(theirs.parent / "null", stat.S_IFCHR | 0o600, os.stat("/dev/null").st_rdev)
    os.link(theirs.parent / "null", theirs / "device")
    assert "planted" in run("report", saved, "-o", theirs / "device", status=1).stderr


def test_a_link_that_comes_during_the_recording_costs_nothing(start, theirs, secret, tmp_path):
    pid = start(build("two_loads.c")).pid
    (theirs / "reports").mkdir()
    with Recording("-p", pid, "-o", theirs / "reports/secret",
                   env={**os.environ, "TMPDIR": tmp_path}) as recording:
        (theirs / "reports").rmdir()
        plant(theirs / "reports", secret.parent)
        recording.process.send_signal(signal.SIGINT)
        errors = recording.process.communicate(timeout=TIMEOUT)[1].decode()
    check_untouched(secret)
    (spare,) = tmp_path.iterdir()
    assert recording.process.returncode == 1 and f"it is saved as {spare}" in errors
    assert json.loads(spare.read_text())["processes"][0]["pid"] == pid


def test_nor_as_a_numbered_capture(start, theirs, secret, tmp_path):
    pid = start(build("two_loads.c")).pid
    plant(theirs / "a-2.txt", secret)
    other = start(build("two_loads.c"))
    with subprocess.Popen([str(word) for word in (
            TOOL, "watch", "-p", pid, "-p", other.pid, "--when", "exit", "--after", "0s",
            "--count", 2, "-o", theirs / "a.txt")], stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE, text=True, env={**os.environ, "TMPDIR": tmp_path}) as tool:
        assert "watching" in tool.stderr.readline()
        other.close()
        assert any("wrote" in line for line in tool.stderr)
        os.kill(pid, signal.SIGKILL)
        assert "a-2.txt is a link that another user" in tool.stderr.read()
    check_untouched(secret)


def test_a_directory_that_keeps_turning_into_a_link(theirs, secret, saved, tmp_path):
    (theirs / "a").mkdir()
    plant(theirs / "b", secret.parent)
    script = ("import ctypes; exchange = ctypes.CDLL(None).renameat2; print('ready', flush=True)\n"
              "while True: exchange(-100, b'a', -100, b'b', 2)")
    with Target("/usr/bin/python3", "-c", script, cwd=theirs):
        for _ in range(40):
            run("report", saved, "-o", theirs / "a/secret", status=None,
                env={**os.environ, "TMPDIR": tmp_path})
    check_untouched(secret)


def test_our_own_links_and_descriptors_work_there(theirs, saved, tmp_path):
    (theirs / "ours").symlink_to(tmp_path)
    (theirs / "callers").symlink_to(tmp_path / "sudo")
    os.lchown(theirs / "callers", 12, 12)
    os.utime(theirs / "callers", follow_symlinks=False)
    script = '"$@" -o ours/linked -o callers -o /dev/fd/3 -o >(cat >piped) 3>held; wait $!'
    subprocess.run(["bash", "-ec", script, "bash", TOOL, "report", "-q", saved], cwd=theirs,
                   check=True, env={**os.environ, "SUDO_UID": "12"}, timeout=TIMEOUT)
    for path in (tmp_path / "linked", tmp_path / "sudo", theirs / "held", theirs / "piped"):
        assert path.read_text().startswith("shop"), path


def test_other_users_are_wary_only_where_everyone_can_write(nobody_tool, public_dir, theirs, saved):
    (public_dir / "team").mkdir()
    for link in (public_dir / "team/link", public_dir / "link"):
        link.symlink_to(theirs / "out")
        os.lchown(link, 12, 12)
    run("report", saved, "-o", public_dir / "link", tool=nobody_tool, status=1)
    assert not (theirs / "out").exists()
    run("report", saved, "-o", public_dir / "team/link", tool=nobody_tool)
    assert (theirs / "out").exists()


@pytest.fixture
def their_jit(start, theirs):
    """The pid of the other user's JIT compiler, and the path of the map that it has not written."""
    pid = start(*AS_NOBODY, shutil.copy(build("homemade_jit.c"), theirs)).pid
    path = Path(f"/tmp/perf-{pid}.map")
    yield pid, path
    path.unlink(missing_ok=True)


def profile_jit(pid):
    return record_until(pid, lambda stack: "[jit" in str(stack["frames"][0]["module"]))


def check_map_refused(report):
    assert "top_secret" not in all_functions(report)
    assert any("another user may have planted" in line for line in report["warnings"])


def test_a_perf_map_that_is_their_link(their_jit, secret):
    pid, path = their_jit
    secret.touch()
    plant(path, secret)
    check_map_refused(profile_jit(pid))
    path.unlink()
    os.link(secret, path)
    check_map_refused(profile_jit(pid))

    path.unlink()
    path.symlink_to(secret)
    secret.touch()
    assert "top_secret" in all_functions(profile_jit(pid))


def test_a_perf_map_that_is_mounted_in_their_container(start, theirs, secret):
    shutil.copy(build("homemade_jit.c"), theirs)
    # Relative paths still work once the container has a /tmp of its own.
    setup = (f"cd {theirs}; mount -t tmpfs none /tmp; touch /tmp/perf-1.map; "
             "mount -c --bind ../private/secret /tmp/perf-1.map")
    pid = start(*in_container(setup, *AS_NOBODY, "./homemade_jit")).child()
    secret.touch()
    check_map_refused(profile_jit(pid))


def profile_names(pid, *arguments):
    report = record_until(pid, lambda stack: "app" in str(stack["frames"][0]["module"]), *arguments)
    return functions(heaviest(report)), report["warnings"]


def test_a_debuglink_leads_only_to_what_they_can_read(start, theirs, secret):
    debug = secret.parent / "app.debug"
    app = give_away(split_debug(build("inlined.c", "-g"), theirs / "app", debug, link=True))
    plant(theirs / "app.debug", debug)
    pid = start(*AS_NOBODY, app).pid
    for arguments in ([], ["--debug-dir", theirs]):
        names, warnings = profile_names(pid, *arguments)
        assert "physical" not in names and not any("stripped" in line for line in warnings)
        assert any(f"refused {theirs}/app.debug: the owner" in line for line in warnings)
    assert "physical" in profile_names(pid, "--debug-dir", secret.parent)[0]
    secret.parent.chmod(0o755)
    assert "physical" in profile_names(pid)[0]


def test_and_so_does_the_path_of_a_dwz_file(start, theirs, secret):
    shared = secret.parent / "shared.dwz"
    copies = [shutil.copy(build("inlined.c", "-g"), theirs / name) for name in ("app", "sibling")]
    output_of("dwz", "-m", shared, *copies)
    pid = start(*AS_NOBODY, give_away(copies[0])).pid
    assert "innermost" not in profile_names(pid)[0]
    secret.parent.chmod(0o755)
    assert "innermost" in profile_names(pid)[0]

"""Outputs that are pipes, whose readers come late, never come, or never read."""

import fcntl
import json
import os
import signal
import subprocess

import pytest

from harness import TIMEOUT, TOOL, Recording, build, run, wait_until
from profiles import shop


@pytest.fixture
def spare_dir(tmp_path):
    (tmp_path / "spare").mkdir()
    return tmp_path / "spare"


@pytest.fixture
def launch(tmp_path, spare_dir):
    """Start the tool in tmp_path, which has a FIFO of each name in `fifos`."""
    started = []

    def launch_tool(*arguments, fifos=("fifo",), stdout=subprocess.DEVNULL):
        for name in fifos:
            os.mkfifo(tmp_path / name)
        started.append(subprocess.Popen(
            [str(word) for word in (TOOL, *arguments)], cwd=tmp_path, stdout=stdout,
            stderr=subprocess.PIPE, text=True, env={**os.environ, "TMPDIR": spare_dir}))
        return started[-1]

    yield launch_tool
    for tool in started:
        tool.kill()
        tool.communicate()


def open_small_reader(path):
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    return open(reader, "rb")


@pytest.mark.parametrize("command", ["record", "dump", "check", "heap", "report", "diff"])
def test_a_late_reader_holds_up_no_other_output(start, launch, tmp_path, command):
    if command in ("report", "diff"):
        subject = [shop().save(tmp_path / "shop")] * (1 + (command == "diff"))
    else:
        subject = ["-p", start(build("two_loads.c")).pid]
    duration = ["-d", "0.1s"] if command == "record" else []
    tool = launch(command, *subject, *duration, "-f", "json", "-o", "first", "-o", "second", "-o",
                  "file", fifos=["first", "second"])
    wait_until((tmp_path / "file").exists, "the file")
    for name in ("second", "first"):
        assert (tmp_path / name).read_text() == (tmp_path / "file").read_text()
    assert tool.wait(TIMEOUT) == 0


def test_sigterm_ends_the_wait_and_what_was_not_read_is_saved(start, launch, tmp_path, spare_dir):
    os.mkfifo(tmp_path / "unread.html")
    os.mkfifo(tmp_path / "stdout")
    with open_small_reader(tmp_path / "unread.html"), open_small_reader(tmp_path / "stdout"), \
            open(tmp_path / "stdout", "w") as stdout:
        tool = launch("-p", start("cat", ready=None).pid, "-d", "0.1s", "-f", "html", "-o", "fifo",
                      "-o", "unread.html", "-o", "-", "-o", "file", stdout=stdout)
        wait_until((tmp_path / "file").exists, "the file")
        tool.terminate()
        assert tool.wait(TIMEOUT) == 1
    errors, spares = tool.stderr.read(), list(spare_dir.glob("*.html"))
    assert "fifo: no reader" in errors and "unread.html: its reader does not read" in errors
    assert len(spares) == 3
    for spare in spares:
        assert f"saved as {spare}" in errors and spare.stat().st_mode & 0o777 == 0o600
        assert spare.read_bytes() == (tmp_path / "file").read_bytes()


def test_ctrl_c_ends_only_the_recording_and_a_second_one_the_wait(start, tmp_path, spare_dir):
    os.mkfifo(tmp_path / "fifo")
    pid = start("cat", ready=None).pid
    with Recording("-p", pid, "-o", tmp_path / "fifo",
                   env={**os.environ, "TMPDIR": spare_dir}) as recording:
        tool = recording.process
        tool.send_signal(signal.SIGINT)
        assert any(b"waiting for a reader" in line for line in tool.stderr)
        tool.send_signal(signal.SIGINT)
        assert tool.wait(TIMEOUT) == 1
    (spare,) = spare_dir.iterdir()
    assert json.loads(spare.read_text())["processes"][0]["pid"] == pid


def test_watch_goes_on_capturing_meanwhile(start, launch, tmp_path):
    targets = [start("cat", ready=None) for _ in range(3)]
    tool = launch("watch", *(f"-p{target.pid}" for target in targets), "--when", "exit", "--after",
                  "0s", "--count", 9, "-f", "json", "-o", "fifo", "-o", "a.json")
    assert "watching" in tool.stderr.readline()
    for target, name in zip(targets, ("a.json", "a-2.json")):
        target.process.kill()
        wait_until((tmp_path / name).exists, name)
    expected = (tmp_path / "a.json").read_bytes() + (tmp_path / "a-2.json").read_bytes()
    with open(tmp_path / "fifo", "r+b", buffering=0) as reader:
        read = b""
        while len(read) < len(expected):
            read += reader.read(len(expected))
    assert read == expected and tool.poll() is None


def test_two_reports_in_one_pipe_do_not_mix(tmp_path):
    saved = shop().save(tmp_path / "shop")
    once = run("report", saved, "-f", "html").stdout
    assert len(once) > 65536
    assert run("report", saved, "-f", "html", "-o", "-", "-o", "/dev/stdout").stdout == 2 * once

"""The rules of -o and -f, and files that cannot be written."""

import json
import os
import pty
import resource
import socket
import subprocess

import pytest

from harness import TOOL, build, need_root, run
from profiles import SECOND, Profile, report, shop


@pytest.fixture
def saved(tmp_path_factory):
    return shop().save(tmp_path_factory.mktemp("input") / "shop")


def test_format_follows_the_extension_then_the_option(saved, tmp_path):
    starts = {"a.TXT": b"shop", "a.json": b'{\n  "schema', "a.collapsed": b"main;",
              "a.svg": b"<?xml", "a.html": b"<!DOCTYPE", "a.pb.gz": b"\x1f\x8b",
              "a.speedscope.json": b'{"$schema', "a.unknown": b"main;"}
    shown = report(saved, "-f", "folded", *(f"-o{tmp_path / name}" for name in starts))
    assert shown.startswith("shop (pid 100)")
    assert sorted(os.listdir(tmp_path)) == sorted(starts)
    for name, start in starts.items():
        assert (tmp_path / name).read_bytes().startswith(start), name


def test_summary_gives_way(saved):
    for name in ("-", "/dev/stdout"):
        assert json.loads(report(saved, "-f", "json", "-o", name))["schema_version"] == 1
    quiet = run("report", saved, "-q", "-o", "/dev/null")
    assert quiet.stdout + quiet.stderr == ""


def test_placeholders(saved, tmp_path):
    report(saved, "-o", tmp_path / "%h-%p-%t-%%p.txt")
    assert os.listdir(tmp_path) == ["web-1-100-20231114T221320Z-%p.txt"]
    result = run("-o", tmp_path / "%h.%p.json", "--", "sh", "-c", "echo $$")
    assert (tmp_path / f"{socket.gethostname()}.{int(result.stdout)}.json").exists()


def test_links_modes_and_pipes_survive(saved, tmp_path):
    old, link, fifo = tmp_path / "old", tmp_path / "link.txt", tmp_path / "fifo"
    old.write_text("old")
    old.chmod(0o600)
    link.symlink_to("old")
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        text = report(saved, "-o", link, "-o", fifo)
        assert reader.read() == old.read_text() == text
    assert link.is_symlink() and fifo.is_fifo() and old.stat().st_mode & 0o777 == 0o600


def test_new_files_belong_to_the_caller_of_sudo(saved, tmp_path):
    need_root()
    report(saved, "-o", tmp_path / "a.svg", env={**os.environ, "SUDO_UID": "12", "SUDO_GID": "34"})
    status = (tmp_path / "a.svg").stat()
    assert (status.st_uid, status.st_gid) == (12, 34)


def test_outputs_are_checked_before_any_work(tmp_path):
    for bad, cause in [(tmp_path / "no" / "a.svg", "does not exist"), (tmp_path, "directory")]:
        result = run("-o", tmp_path / "a.txt", "-o", bad, "--", "touch", tmp_path / "ran", status=1)
        assert cause in result.stderr and not os.listdir(tmp_path)


def test_a_full_disk_leaves_no_half_file_and_spares_the_others(saved, tmp_path):
    (tmp_path / "big.html").write_text("old")
    result = run("report", saved, "-o", tmp_path / "big.html", "-o", "/dev/full", "-o",
                 tmp_path / "small.folded", status=1,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert "big.html: File too large" in result.stderr and "No space left" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["big.html", "small.folded"]
    assert (tmp_path / "big.html").read_text() == "old" and "shop" in result.stdout


def test_an_empty_output_is_status_6_and_no_file(tmp_path):
    idle = Profile()
    idle.process()
    idle.thread("main", 100)
    idle.stack(["main", "poll"], wall=SECOND)
    path = idle.save(tmp_path / "p")
    result = run("report", path, "-o", tmp_path / "a.svg", "-o", tmp_path / "a.json", status=6)
    assert "-m wall" in result.stderr and sorted(os.listdir(tmp_path)) == ["a.json", "p"]
    assert "waiting in poll < main" in report(path)
    assert "no thread matches" in run("report", path, "--thread", "x*", status=6).stderr
    assert "LD_PRELOAD" in run("report", path, "-m", "alloc", "-f", "svg", status=6).stderr


def test_a_reader_that_has_gone_is_no_failure(saved):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([TOOL, "report", saved], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("arguments, no_color, status, coloured", [
    ([], "", 0, True), ([], "1", 0, False), (["-f", "pprof"], "", 2, False)])
def test_on_a_terminal(saved, arguments, no_color, status, coloured):
    master, terminal = pty.openpty()
    result = subprocess.run([TOOL, "report", saved, *arguments], stdout=terminal, stderr=terminal,
                            env={**os.environ, "TERM": "xterm", "NO_COLOR": no_color})
    shown = os.read(master, 65536)
    os.close(master)
    os.close(terminal)
    assert (result.returncode, b"\x1b[" in shown) == (status, coloured)


def test_the_extension_of_another_format_gets_text_and_a_warning(saved, tmp_path):
    result = run("report", saved, "-o", tmp_path / "out.PNG")
    assert "out.PNG will hold text" in result.stderr and ".svg" in result.stderr
    assert (tmp_path / "out.PNG").read_text().startswith("shop")
    for arguments in (["-o", "out.log"], ["-o", "a.png.d/out"], ["-o", "a.prof", "-f", "pprof"]):
        (tmp_path / "a.png.d").mkdir(exist_ok=True)
        assert "warning" not in run("report", saved, *arguments, cwd=tmp_path).stderr


def test_a_saved_file_reopens_in_its_mode(start, tmp_path):
    first, second = tmp_path / "first.pb.gz", tmp_path / "second.pprof"
    pid = start(build("two_loads.c")).pid
    run("dump", "-p", pid, "-o", first)
    assert report(first, "-f", "folded") == report(first, "-f", "folded", "-m", "wall")
    run("-p", pid, "-d", "0.2s", "-m", "wall", "-o", first)
    shown = {mode: report(first, "-m", mode) for mode in ("cpu", "wall")}
    assert report(first) == shown["wall"] != shown["cpu"]
    for source, target, mode in ((first, second, "cpu"), (second, first, "wall")):
        run("report", source, "-m", mode, "-o", target)
        assert report(target) == shown[mode]


@pytest.mark.parametrize("arguments", [
    ["--top", "0"], ["--top", "3", "-f", "json"], ["--top", "3", "-q", "-o", "a.svg"]
], ids=" ".join)
def test_top_is_refused_where_it_would_do_nothing(saved, tmp_path, arguments):
    assert "--top" in run("report", saved, *arguments, status=2, cwd=tmp_path).stderr

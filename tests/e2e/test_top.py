"""`top`, through a real pseudo-terminal and through a pipe."""

import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

from harness import BUILD, TOOL, build, children, run, shares, status_of, wait_until
from incidents import locks

ENTER_FULL_SCREEN, LEAVE_FULL_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"
DOWN, ESCAPE = "\x1bOB", "\x1b"


class Terminal:
    """The tool in the foreground of a terminal, and what that terminal shows."""

    def __init__(self, *arguments, term="xterm"):
        pyte = pytest.importorskip("pyte")
        self.master, self.slave = os.openpty()
        self.screen = pyte.Screen(100, 24)
        self.stream = pyte.ByteStream(self.screen)
        self.output = b""
        self.resize(24, 100)
        self.modes = termios.tcgetattr(self.slave)
        environment = {**os.environ, "TERM": term, "LC_ALL": "C.UTF-8"}
        for name in ("LINES", "COLUMNS"):
            environment.pop(name, None)
        self.process = subprocess.Popen(
            [TOOL, "top", *map(str, arguments)], stdin=self.slave, stdout=self.slave,
            stderr=self.slave, env=environment, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 65536)
            self.output += data
            # The emulator lacks xterm's "repeat the last character".
            self.stream.feed(re.sub(rb"(.)\x1b\[(\d+)b", lambda m: m[1] * (int(m[2]) + 1), data))
        return "\n".join(line.rstrip() for line in self.screen.display)

    def expect(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text(), re.MULTILINE), pattern)

    def press(self, keys):
        os.write(self.master, keys.encode())

    def expect_end(self):
        wait_until(lambda: self.text() and self.process.poll() is not None, "top to end")
        self.text()
        assert self.process.returncode == 0
        assert termios.tcgetattr(self.slave) == self.modes
        assert self.output.rfind(LEAVE_FULL_SCREEN) >= self.output.rfind(ENTER_FULL_SCREEN)
        assert not self.screen.cursor.hidden

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def target(start):
    return start(build("two_loads.c"))


@pytest.fixture
def open_top():
    if "#define HAVE_NCURSES" not in (BUILD / "config.h").read_text():
        pytest.skip("built without ncurses")
    terminals = []

    def open_terminal(*arguments, **options):
        terminals.append(Terminal(*arguments, **options))
        return terminals[-1]

    yield open_terminal
    for terminal in terminals:
        terminal.close()


@pytest.fixture
def top(open_top, target):
    terminal = open_top("-p", target.pid)
    terminal.expect(r"NOW IN\n +\d+ +cruncher .* running +first_phase")
    return terminal


def test_threads_and_functions(top):
    top.expect(r"allocator .* \d+ MiB +sleeping +usleep < allocate")
    top.expect(r"^ +\d+% +\d+% +first_phase")
    assert ENTER_FULL_SCREEN in top.output


def test_sorting(top):
    for order, first in (("memory", "allocator"), ("tid", "two_loads"), ("name", "allocator"),
                         ("CPU", "cruncher")):
        top.press("s")
        top.expect(rf"NOW IN\n +\d+ +{first} [\s\S]*s sort \({order}\)")


def test_help(top):
    top.press("?")
    top.expect(r"^s +sort the threads")
    top.press("s")
    top.expect(r"NOW IN[\s\S]*s sort \(CPU\)")


def test_switching_to_wall_time_and_back(top):
    top.press("m")
    top.expect(r"^ +\d+% +\d+% +\w*nanosleep[\s\S]*m \(wall\)")
    top.press("m")
    top.expect(r"FUNCTION.*\n +\d+% +\d+% +first_phase[\s\S]*m \(cpu\)")


def test_opening_a_stack(top):
    top.press("\n")
    top.expect(r"stack of cruncher .*\n +first_phase .*\n +compute ")
    top.press(ESCAPE)
    top.expect("NOW IN")
    top.press("ss" + DOWN + DOWN + "\n")
    top.expect(r"stack of allocator [\s\S]* allocate ")


@pytest.mark.alone
def test_pause_and_reset(top, target, open_top):
    top.press("p")
    top.expect("PAUSED")
    frozen = top.text()
    target.send()
    # A second view tells when the first would have been refreshed twice.
    open_top("-p", target.pid).expect(r"\)  ([2-9]|\d\d)\.\d s")
    assert top.text() == frozen
    top.press("p")
    top.expect(r"% +first_phase")
    top.expect(r"% +second_phase")
    top.press("r")
    wait_until(lambda: "first_phase" not in top.text())


def test_resizing(top):
    for rows, columns in ((1, 1), (3, 10), (8, 60), (40, 140)):
        top.resize(rows, columns)
        top.press("j\nk\n")
    wait_until(lambda: "q quit" in top.text().split("\n")[39])
    top.expect("cruncher")
    top.press("q")
    top.expect_end()


def test_scrolling_a_long_list(start, open_top):
    pid = start(build("crowd.c"), 100, 0).pid
    top = open_top("-p", pid)
    top.expect("NOW IN")
    top.press("ss" + DOWN * 120)
    top.expect(rf"^ *{max(map(int, os.listdir(f'/proc/{pid}/task')))} +idle")


@pytest.mark.parametrize("how", ["q", "\x03", "\x1c", signal.SIGTERM, signal.SIGHUP])
def test_the_terminal_is_restored(top, how):
    (top.press if isinstance(how, str) else top.process.send_signal)(how)
    top.expect_end()


def test_the_target_exits(top, target):
    target.close()
    top.expect_end()
    left_behind = top.output.rpartition(LEAVE_FULL_SCREEN)[2]
    assert b"cruncher" in left_behind and b"the target has exited" in left_behind


@pytest.mark.parametrize("term", ["xterm", "dumb", "no-such-terminal"])
def test_the_duration_ends_it(open_top, target, term):
    top = open_top("-p", target.pid, "-d", "0.4s", term=term)
    top.expect_end()
    assert b"cruncher" in top.output.rpartition(LEAVE_FULL_SCREEN)[2]


@pytest.mark.alone
def test_plain_tables_cover_their_own_interval(start, target):
    top = start(TOOL, "top", "-p", target.pid, ready=None)
    assert "first_phase" in top.expect("two_loads (pid") + "".join(
        top.readline() for _ in range(7))
    target.send()
    top.expect("two_loads (pid")
    top.expect("two_loads (pid")
    top.expect("two_loads (pid")
    table = "\n".join(top.readline() for _ in range(8))
    assert "second_phase" in table and "first_phase" not in table and "\x1b" not in table
    rate = int(re.search(r"allocator .* (\d+) MiB", table)[1])
    assert 70 <= rate <= 120  # 100 MB/s is 95 MiB/s


@pytest.mark.alone
@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_memory_stays_flat_while_threads_come_and_go(start, open_top, monkeypatch, term):
    # AddressSanitizer would hold on to what has been freed.
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")
    target = start(build("turnover.c"))
    top = open_top("-p", target.pid, term=term)
    top.expect("visitor")
    pids = [top.process.pid, *children(top.process.pid)]

    def rss_kib_after(threads):
        end = target.ask() + threads
        wait_until(lambda: top.text() and target.ask() >= end, "threads to come and go")
        return sum(int(status_of(pid)["VmRSS"].split()[0]) for pid in pids)

    # The heap takes several refreshes to settle, and a busy period still moves it by a few MiB.
    # To keep the 20,000 later threads would take over 30 MiB.
    readings = [rss_kib_after(5000) for _ in range(11)]
    assert min(readings[-2:]) - max(readings[:6]) < 6 * 1024, readings
    assert top.process.poll() is None


def test_thread_filters(target):
    table = run("top", "-p", target.pid, "-d", "0.3s", "-m", "wall", "--thread", "alloc*").stdout
    assert "allocator" in table and "cruncher" not in table and "first_phase" not in table
    run("top", "-p", target.pid, "-d", "0.1s", "--thread", "nobody", status=6)


def test_a_deadlock_is_told_at_the_end(start):
    assert "DEADLOCK: flush" in run("top", "-p", locks(start, "pair"), "-d", "0.1s").stderr


def test_a_deadlock_shows_while_it_runs(start, open_top):
    target = start(build("troubled.c"))
    top = open_top("-p", target.pid)
    top.expect("server")
    assert "DEADLOCK" not in top.text()
    target.ask("deadlock")
    top.expect(r"DEADLOCK [\s\S]*table_lock")


def test_json_is_a_line_for_each_refresh(start):
    target = start(build("troubled.c"))
    top = start(TOOL, "top", "-p", target.pid, "-f", "json", ready=None)
    first = json.loads(top.readline())
    assert not first["deadlocks"] and "server" in shares(first["stacks"], "wall_ns")
    target.ask("deadlock")
    wait_until(lambda: json.loads(top.readline())["deadlocks"], "the deadlock")
    assert "serve" not in shares(json.loads(top.readline())["stacks"], "wall_ns")
    run("top", "-p", target.pid, "-f", "svg", status=2)


def test_top_sets_the_rows(target):
    text = run("top", "-p", target.pid, "-d", "0.2s", "--top", "1").stdout
    assert re.search(r"NOW IN\n.*\nand 2 more\n", text)
    run("top", "-p", target.pid, "--top", "1", "-f", "json", status=2)

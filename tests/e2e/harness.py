"""What the end-to-end tests and the benchmarks share: building targets, and running the tool."""

import collections
import contextlib
import fcntl
import functools
import hashlib
import json
import os
import platform
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
TARGETS = SOURCE / "tests" / "targets"
BUILD = Path(os.environ.get("ATTACH_PROF_BUILD", SOURCE / "build")).resolve()
TOOL = BUILD / "attach-prof"
STATIC = BUILD / "attach-prof-static"
PRELOAD = BUILD / "libattach-prof.so"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "attach-prof"
MACHINE = platform.machine()
# Emulation stretches time, and unevenly.
EMULATED = "GUEST_SCRATCH" in os.environ
TIMEOUT = 180 if EMULATED else 60
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
CORES = os.sched_getaffinity(0)
ONE_CORE = ("taskset", "-c", min(CORES))


def need(*programs):
    """Skip unless every program is installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_events():
    """Skip unless perf events may sample the kernel too, as for root on a host."""
    paranoia = Path("/proc/sys/kernel/perf_event_paranoid")
    if not paranoia.exists() or status_of(os.getpid())["Seccomp"] != "0":
        pytest.skip("needs perf events")
    if int(paranoia.read_text()) > 1:
        need_root()


@functools.cache
def call_number(name):
    """The number of a system call on this machine, or None if it lacks the call."""
    def make(output):
        source = output.with_name("calls.h")
        source.write_text("#include <sys/syscall.h>\n")
        subprocess.run(["gcc", "-E", "-dM", "-o", output, source], check=True)

    need("gcc")
    macros = dict(re.findall(r"#define (\w+) (.+)", built("calls", MACHINE, make).read_text()))
    value = f"__NR_{name}"
    while value in macros:
        value = macros[value]
    return int(value) if value.isdigit() else None


def without_events(*tool):
    """For `tool=`: the tool as in a container, whose seccomp filter forbids perf events."""
    return (build("without.c"), call_number("perf_event_open"), *(tool or [TOOL]))


def built(name, recipe, make, store=BUILD / "test-targets"):
    """
    The path of the file or directory that make(path) creates, once for each recipe.

    Tests that run in parallel wait for one another here. To build twice would replace a program
    that is already running, and the tool would see its file as deleted.
    """
    directory = store / hashlib.sha1(repr(recipe).encode()).hexdigest()[:12]
    directory.mkdir(parents=True, exist_ok=True)
    output, partial = directory / name, directory / f"{name}.{os.getpid()}"
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            make(partial)
            partial.rename(output)
    return output


def build(source, *flags, compiler="gcc"):
    """Compile tests/targets/SOURCE with -O2, once for each content and set of flags."""
    need(compiler)
    source = TARGETS / source
    command = [compiler, "-O2", "-pthread", "-D_GNU_SOURCE", f"-I{TARGETS}", source, *flags]
    inputs = [source, *sorted(TARGETS.rglob("*.h"))]
    return built(source.stem, (command, [path.read_bytes() for path in inputs]),
                 lambda output: subprocess.run([*command, "-o", output], check=True))


def wait_until(condition, what="the condition"):
    """Poll until condition() is true, and return its value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return value


class Target:
    """A process that we started, and talk to in lines. As a context it ends with its group."""

    def __init__(self, *command, ready="ready", **popen):
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            bufsize=0, start_new_session=True, **popen)
        self.pid = self.process.pid
        try:
            self.greeting = self.expect(ready) if ready else None
        except BaseException:
            self.close()
            raise

    def readline(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "the target is silent"
        line = self.process.stdout.readline()
        assert line, f"the target ended with {self.process.wait()}"
        return line.decode(errors="replace").rstrip("\n")

    def expect(self, prefix):
        """Skip to the line that starts with the prefix, and return the rest of it."""
        while not (line := self.readline()).startswith(prefix):
            pass
        return line[len(prefix):].strip()

    def send(self, line=""):
        self.process.stdin.write(f"{line}\n".encode())

    def ask(self, line=""):
        """Send a line, and parse the line that comes back as JSON."""
        self.send(line)
        return json.loads(self.readline())

    def child(self):
        """The pid of the first child: the real target, behind `unshare --fork`."""
        return children(self.pid)[0]

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return sorted(found)


def run(*arguments, status=0, tool=(TOOL,), **options):
    """Run the tool to its end and check its exit status, unless that is None."""
    options = {"encoding": "utf-8", "timeout": TIMEOUT, **options}
    result = subprocess.run([str(word) for word in (*tool, *arguments)], capture_output=True,
                            **options)
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    return result


def record(pid, *arguments, duration="1s", **options):
    """Profile a process and return the JSON report."""
    return json.loads(run("-p", pid, "-d", duration, "-f", "json", *arguments, **options).stdout)


class Recording:
    """The tool in the background, from the moment that it has seen every thread once."""

    def __init__(self, *arguments, tool=(TOOL,), **popen):
        self.process = subprocess.Popen(
            [str(word) for word in (*tool, "-v", "-f", "json", *arguments)],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, **popen)
        said = b""
        while b"sampling" not in (line := self.process.stderr.readline()):
            said += line
            assert line, f"the tool ended early: {said.decode()}"

    def wait(self, status=0):
        """Wait for the recording to end by itself, and return the JSON report."""
        output, errors = self.process.communicate(timeout=TIMEOUT)
        assert self.process.returncode == status, errors.decode()
        return json.loads(output)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self.process.stderr.close()


def functions(stack):
    """The function names of a JSON stack, innermost first."""
    return [frame["function"] for frame in stack["frames"]]


def thread_named(report, name):
    (thread,) = [thread for thread in report["threads"] if thread["name"] == name]
    return thread


def stacks_of(report, name):
    """The stacks of the threads of that name. Never none, of which any claim would be true."""
    tids = {thread["tid"] for thread in report["threads"] if thread["name"] == name}
    stacks = [stack for stack in report["stacks"] if stack["tid"] in tids]
    assert stacks, f"no thread called {name} has a stack"
    return stacks


def shares(stacks, weight="cpu_ns"):
    """For each function, the percentage of the weight that is in stacks that contain it."""
    total = sum(stack[weight] or 0 for stack in stacks)
    result = collections.defaultdict(float)
    for stack in stacks:
        for name in set(functions(stack)):
            result[name] += 100 * (stack[weight] or 0) / total
    return result


def status_of(pid, tid=None):
    """The fields of a thread's status file."""
    text = Path(f"/proc/{pid}/task/{tid or pid}/status").read_text(errors="replace")
    return {key: value.strip() for key, _, value in (line.partition(":")
                                                     for line in text.splitlines())}


def tids_of(pid):
    return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))


def statuses(pid):
    for tid in tids_of(pid):
        with contextlib.suppress(OSError):
            yield status_of(pid, tid)


def is_free(pid):
    return all(s["TracerPid"] == "0" and s["State"][0] not in "tT" for s in statuses(pid))


def is_stopped(pid):
    return {status["State"][0] for status in statuses(pid)} == {"T"}

"""A leak that is added to nginx under load: what each way finds of it, and what that costs."""

import contextlib
import os
import re
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from allocation import library
from harness import PRELOAD, TIMEOUT, Recording, Target, need, need_root, wait_until
from leaks import LEAKS, live_bytes
from measuring import unless_missing, verdict
from servers import accepts, free_port

SECONDS = int(sys.argv[1]) if len(sys.argv) > 1 else 2
TURNS = int(sys.argv[2]) if len(sys.argv) > 2 else 9
TARGET_POINTS, TARGET_OTHERS = 5, 2


class Server:
    """nginx in one process, with server_leak.c."""

    def __init__(self, stack, *preloads, launcher=()):
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.port = free_port()
        paths = "".join(f"{kind}_temp_path .;"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.directory / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid pid; error_log log; events {{}}
            http {{ access_log off; {paths}
                    server {{ listen 127.0.0.1:{self.port}; return 200 "hello"; }} }}""")
        (self.directory / "totals").write_bytes(bytes(24))
        libraries = ":".join(map(str, (*preloads, library("server_leak.c", "-g", "-ldl"))))
        self.target = stack.enter_context(Target(
            *launcher, "nginx", "-p", self.directory, "-e", "log", "-c", "nginx.conf", ready=None,
            cwd=self.directory, stderr=subprocess.DEVNULL,
            env={**os.environ, "LD_PRELOAD": libraries, "LEAK_TOTALS": "totals"}))
        pid_file = self.directory / "pid"
        wait_until(lambda: accepts(self.port) and pid_file.exists() and pid_file.read_text())
        self.pid = int(pid_file.read_text())

    def cpu_ns(self):
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0])

    def load(self):
        before_ns = self.cpu_ns()
        text = subprocess.check_output(
            ["wrk", "-t1", "-c32", f"-d{SECONDS}s", f"http://127.0.0.1:{self.port}/"], text=True)
        self.requests = int(re.search(r"(\d+) requests in", text)[1])
        self.request_ns = (self.cpu_ns() - before_ns) / self.requests
        self.leaked = struct.unpack("3Q", (self.directory / "totals").read_bytes())


# Each way returns its server, and the bytes that it found: for each of LEAKS, and in all.

def plain(stack, *preloads):
    server = Server(stack, *preloads)
    server.load()
    return server, None


def recorded(stack, preloads, *options):
    server = Server(stack, *preloads)
    with Recording("-p", server.pid, "-m", "leak", *options) as recording:
        server.load()
        report = recording.stop()
    return server, [live_bytes(report, name) for name in (*LEAKS, None)]


def probed(stack):
    need_root()
    return recorded(stack, [], "--probe", "--max-overhead", "100")


def heaptrack(stack):
    need("heaptrack", "heaptrack_print")
    server = Server(stack, launcher=["heaptrack", "-o", "trace"])
    server.load()
    os.kill(server.pid, signal.SIGTERM)
    server.target.process.wait(TIMEOUT)
    (trace,) = server.directory.glob("trace.*")
    folded = server.directory / "folded"
    subprocess.run(["heaptrack_print", "-f", trace, "--flamegraph-cost-type", "leaked", "-F",
                    folded], stdout=subprocess.DEVNULL, check=True)
    # Like the other ways, leave out what nginx allocated as it started.
    stacks = [line.rsplit(" ", 1) for line in folded.read_text().splitlines()
              if "ngx_process_events_and_timers" in line]
    return server, [sum(int(size) for frames, size in stacks if name in frames)
                    for name in (*LEAKS, "")]


WAYS = {
    "nothing": plain,
    "library, idle": lambda stack: plain(stack, PRELOAD),
    "library, -m leak": lambda stack: recorded(stack, [PRELOAD]),
    "-m leak --probe": probed,
    "heaptrack": heaptrack,
}


def judge(server, found):
    """The worst error of a share, and what to print of this turn."""
    *leaks, total = found
    shares = [100 * size / (total or 1) for size in leaks]
    error = max(abs(share - 100 * size / sum(server.leaked))
                for share, size in zip(shares, server.leaked))
    others = 100 * (total - sum(leaks)) / (total or 1)
    return error, (f"{'/'.join(f'{share:.1f}' for share in shares)}, others {others:.1f}%, "
                   f"{sum(leaks) / sum(server.leaked):.2f} of {sum(server.leaked) / 2**20:.0f} MiB"
                   f": {verdict(error < TARGET_POINTS and others < TARGET_OTHERS)}")


def main():
    need("nginx", "wrk")
    print(f"nginx leaks 70/20/10 under wrk, {TURNS} turns of {SECONDS} s. Median ratios to nothing,"
          f" and the worst turn's findings (target: within {TARGET_POINTS} points)")
    results = {name: [] for name in WAYS}
    for turn in range(TURNS):
        for name, way in WAYS.items():
            if len(results[name]) == turn:
                with unless_missing(), contextlib.ExitStack() as stack:
                    results[name].append(way(stack))
    for name, turns in results.items():
        if not turns:
            continue
        pairs = [(server, base) for (server, _), (base, _) in zip(turns, results["nothing"])]
        rate = statistics.median(server.requests / base.requests for server, base in pairs)
        cpu = statistics.median(server.request_ns / base.request_ns for server, base in pairs)
        _, findings = max((judge(*turn) for turn in turns if turn[1]), default=(0, ""))
        print(f"  {name:<17} requests {rate:.2f}, CPU for each {cpu:.2f}  {findings}".rstrip())


if __name__ == "__main__":
    with unless_missing():
        main()

"""Real servers under load, on sockets of their own."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import AS_NOBODY, Target, need, wait_until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def loaded_redis(pipeline=16):
    """Debian's redis-server, with 50 clients that send it a bounded number of requests."""
    need("redis-server", "redis-benchmark", "redis-cli")
    port = free_port()
    with tempfile.TemporaryDirectory() as directory, \
            Target("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                   "--logfile", "log", ready=None, cwd=directory) as server:
        wait_until(lambda: accepts(port), "Redis")
        with Target("sh", "-c", 'exec timeout 600 redis-benchmark "$@" >/dev/null', "sh",
                    "-p", port, "-c", 50, "-P", pipeline, "-n", 2_000_000_000, "-r", 10_000,
                    "-t", "set", ready=None):
            wait_until(lambda: int(subprocess.check_output(
                ["redis-cli", "-p", str(port), "dbsize"])) > 9000, "the load")
            yield server


@contextlib.contextmanager
def nginx(workers, answer='return 200 "hello";'):
    """An nginx master; its workers answer at its `url`."""
    need("nginx")
    port = free_port()
    with tempfile.TemporaryDirectory() as directory:
        paths = "".join(f"{kind}_temp_path {directory};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        Path(directory, "nginx.conf").write_text(f"""
            daemon off; worker_processes {workers}; pid pid; error_log log; events {{}}
            http {{ access_log off; {paths}
                    server {{ listen 127.0.0.1:{port} reuseport; {answer} }} }}""")
        with Target("nginx", "-p", directory, "-e", "log", "-c", "nginx.conf",
                    ready=None) as master:
            wait_until(lambda: accepts(port), "nginx")
            master.url = f"http://127.0.0.1:{port}/"
            yield master


@contextlib.contextmanager
def postgres():
    """Debian's PostgreSQL. `connect()` gives a psql, with the pid of its `backend`."""
    need("psql", "setpriv")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    user = AS_NOBODY if os.geteuid() == 0 else []  # it refuses to run as root
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        os.chmod(directory, 0o777)
        subprocess.run([*user, programs, "--no-sync", "--locale=C", "-A", "trust", "-U", "app",
                        "data"], cwd=directory, check=True, stdout=subprocess.DEVNULL)
        # Its processes leave our process group, but end with the first.
        server = stack.enter_context(Target(
            *user, programs.with_name("postgres"), "-D", "data", "-k", directory, "-h", "", "-F",
            "-c", "autovacuum=off", cwd=directory, ready=None, stderr=subprocess.DEVNULL))
        stack.callback(lambda: (server.process.send_signal(signal.SIGQUIT), server.process.wait()))
        psql = ["psql", "-XqAt", "-h", directory, "-U", "app", "postgres"]
        wait_until(lambda: not subprocess.run([*psql, "-c", ""], capture_output=True).returncode,
                   "PostgreSQL")

        def connect():
            client = stack.enter_context(Target(*psql, ready=None))
            client.backend = client.ask("select pg_backend_pid();")
            return client
        server.connect = connect
        yield server

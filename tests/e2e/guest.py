"""
Debian's own kernels under QEMU's software emulation, with no disk and no network.

A guest has BusyBox, the static binary as `attach-prof`, and the files that it was given, each at
the path that it has here and with its libraries. They are in its PATH too. To run a command in one,
or with no command to get its shell:

    python3 tests/e2e/guest.py 6.1 -f ./server -c 'server & attach-prof -p $! -d 2s'

Emulation stretches time unevenly: judge harm and stacks there, and never speed.
"""

import argparse
import itertools
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SOURCE, STATIC, TIMEOUT, Target, build, built, need

SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie", "newest": "trixie-backports"}
QEMU = "qemu-system-x86_64"


def kernel_image(version):
    def fetch(output):
        with tempfile.TemporaryDirectory() as directory:
            subprocess.run([SOURCE / "contrib" / "unpack-debian", "-f", "linux-(image|binary)-",
                            directory, SUITES[version], "linux-image-cloud-amd64"], check=True)
            shutil.copyfile(next(p for p in Path(directory).rglob("vmlinuz*") if p.is_file()), output)

    return built(f"vmlinuz-{version}", SUITES[version], fetch)


def libraries_of(path):
    listing = subprocess.run(["ldd", path], capture_output=True, text=True).stdout
    return [Path(name) for name in re.findall(r"(/\S+) \(0x", listing)]


def write_initramfs(directory, files):
    need("busybox", "cpio")
    root = directory / "root"
    (root / "programs").mkdir(parents=True)
    busybox = Path(shutil.which("busybox"))
    programs = {"attach-prof": STATIC, "busybox": busybox, "anchor": build("anchor.c")}
    programs.update((Path(path).name, Path(path).absolute()) for path in files)
    for name, program in programs.items():
        (root / "programs" / name).symlink_to(program)
        for path in (program, *libraries_of(program)):
            copy = root / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    shutil.copyfile(SOURCE / "tests" / "guest" / "init", root / "init")
    paths = [root, *root.rglob("*")]
    for path in paths:
        if not path.is_symlink():
            path.chmod(0o755)
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", "../initramfs"],
                   input="".join(f"{path.relative_to(root)}\n" for path in paths), text=True,
                   cwd=root, check=True)
    return directory / "initramfs"


def qemu_command(version, initramfs, role):
    """The role is the argument of tests/guest/init."""
    need(QEMU)
    preemption = "preempt=full " if version == "newest" else ""
    # What is turned off is slow to emulate. With ERMS the kernel would copy byte by byte.
    return [QEMU, "-accel", "tcg", "-cpu", "max,-erms,-la57", "-smp", "2", "-m", "1024",
            "-nodefaults", "-display", "none", "-no-reboot", "-kernel", kernel_image(version),
            "-initrd", initramfs, "-append",
            "console=ttyS0 quiet panic=-1 maxcpus=1 no_timer_check mitigations=off "
            f"{preemption}-- {role}"]


class Guest:
    """A booted guest that runs shell commands as root. As a context it ends with a power cut."""

    tool = STATIC

    def __init__(self, version, files=()):
        self.version = version
        self.directory = tempfile.TemporaryDirectory()
        self.console = Path(self.directory.name, "console")
        self.serial_numbers = itertools.count()
        command = qemu_command(version, write_initramfs(self.console.parent, files), "serve")
        self.line, far_end = socket.socketpair()
        with far_end:
            self.qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command, "-serial", f"file:{self.console}",
                 "-chardev", f"socket,id=line,fd={far_end.fileno()}", "-serial", "chardev:line"],
                stdin=subprocess.DEVNULL, pass_fds=[far_end.fileno()])
        self.receive("the boot", 3 * TIMEOUT)

    def receive(self, what, timeout):
        """A guest that fails to answer is out of step for good, and so is ended."""
        self.line.settimeout(timeout)
        answer = b""
        try:
            while answer.count(0) < 3:
                if not (part := self.line.recv(65536)):
                    raise ConnectionError("the guest has ended")
                answer += part
        except OSError as error:
            console = self.console.read_text(errors="replace") if self.console.exists() else ""
            self.close()
            raise AssertionError(f"no answer to {what}; the console has:\n{console}") from error
        output, errors, status, _ = answer.decode(errors="replace").split("\0")
        return subprocess.CompletedProcess(what, int(status), output, errors)

    def shell(self, script, status=0, timeout=2 * TIMEOUT):
        """Run a script that prints text, in /tmp, and check its status, unless that is None."""
        self.line.sendall(script.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n")
        result = self.receive(script, timeout)
        assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
        return result

    def start(self, *command, **options):
        return GuestTarget(self, *command, **options)

    def recording(self, *arguments, tool):
        return GuestRecording(self, *arguments, tool=tool)

    def is_up(self):
        return self.qemu.poll() is None

    def close(self):
        self.qemu.kill()
        self.qemu.wait()
        self.line.close()
        self.directory.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class GuestTarget(Target):
    """A Target in a guest. Its standard error comes with its output."""

    ENDED = "the process ended with "

    def __init__(self, guest, *command, ready="ready"):
        self.guest = guest
        self.fifos = f"/run/{next(guest.serial_numbers)}"
        # The outer shell stays, because a FIFO that nobody has open forgets what was in it.
        keeper = f"""sh -c 'echo $$; exec "$@" 2>&1' sh "$@"; echo "{self.ENDED}$?"; sleep 1d"""
        words = shlex.join(["setsid", "sh", "-c", keeper, "sh", *map(str, command)])
        self.group = int(guest.shell(
            f"mkfifo {self.fifos}.in {self.fifos}.out\n"
            f"{words} 0<>{self.fifos}.in 1<>{self.fifos}.out 2>/dev/null & echo $!").stdout)
        self.pid = int(self.readline())
        self.greeting = self.expect(ready) if ready else None

    def read_through(self, text):
        """The lines up to one that has the text, or that tells of the end."""
        return self.guest.shell(f"""
            while IFS= read -r line; do
                printf '%s\\n' "$line"
                case $line in *{shlex.quote(text)}* | "{self.ENDED}"*) break ;; esac
            done <{self.fifos}.out""").stdout.splitlines()

    def readline(self):
        (line,) = self.read_through("")
        assert not line.startswith(self.ENDED), line
        return line

    def send(self, line=""):
        self.guest.shell(f"echo {shlex.quote(str(line))} >{self.fifos}.in")

    def wait(self):
        """The exit status as a shell gives it, and the lines that were still unread."""
        *lines, line = self.read_through(self.ENDED)
        return int(line[len(self.ENDED):]), lines

    def close(self):
        if self.guest.is_up():
            self.guest.shell(f"kill -KILL -{self.group}", status=None)


class GuestRecording(GuestTarget):
    """A Recording in a guest."""

    def __init__(self, guest, *arguments, tool):
        self.report = f"/run/{next(guest.serial_numbers)}.json"
        super().__init__(guest, *tool, "-v", "-o", self.report, *arguments, ready=None)
        said = self.read_through("sampling")
        assert not said[-1].startswith(self.ENDED), said

    def wait(self):
        status, said = super().wait()
        assert status == 0, said
        return json.loads(self.guest.shell(f"cat {self.report}; rm {self.report}").stdout)

    def stop(self):
        self.guest.shell(f"kill {self.pid}")
        return self.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version", choices=SUITES)
    parser.add_argument("-f", "--file", action="append", default=[], help="repeatable")
    parser.add_argument("-c", "--command")
    options = parser.parse_args()
    if options.command is None:
        with tempfile.TemporaryDirectory() as directory:
            initramfs = write_initramfs(Path(directory), options.file)
            return subprocess.call([*qemu_command(options.version, initramfs, "interact"),
                                    "-chardev", "stdio,id=console,signal=off",
                                    "-serial", "chardev:console"])
    with Guest(options.version, options.file) as guest:
        result = guest.shell(options.command, status=None, timeout=None)
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())

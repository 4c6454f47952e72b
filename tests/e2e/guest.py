"""
Debian's own kernels under QEMU's software emulation, with no network.

A guest has BusyBox, `attach-prof`, and the files that it was given, each at the path that it has
here. They are in its PATH too. To run a command in one, or with no command to get its shell:

    python3 tests/e2e/guest.py 6.1 -f ./server -c 'server & attach-prof -p $! -d 2s'

An x86-64 guest has no disk: the tool is the static one, and files come with their libraries.
An aarch64 guest has a disk with Debian's packages, the tool as `contrib/setup static aarch64`
builds it, the source tree, and compilers that run on the host. So it can run tests too:

    python3 tests/e2e/guest.py -m aarch64 -p redis-server -- test_stacks.py -k redis

Emulation stretches time unevenly: judge harm and stacks there, and never speed.
"""

import argparse
import base64
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import guest_compilers
from guest_disks import ARCHITECTURES, SUITES, conda_prefix, debian_root, disk_of, kernel
from harness import BUILD, CACHE, MACHINE, SOURCE, STATIC, TIMEOUT, Target, build, need

SCRIPTS = SOURCE / "tests" / "guest"
AARCH64_BUILD = Path(os.environ.get("ATTACH_PROF_AARCH64_BUILD")
                     or (BUILD if MACHINE == "aarch64" else BUILD / "aarch64")).resolve()
PRODUCTS = ["attach-prof", "attach-prof-static", "libattach-prof.so", "tests/replay/replay",
            "tests/replay/stepper"]
TEST_SETTINGS = ["ATTACH_PROF_NO_SKIPS", "DAMAGE_ROUNDS", "DIFFERENTIAL_MOMENTS", "TORTURE",
                 "TORTURE_SEED"]


def libraries_of(path):
    listing = subprocess.run(["ldd", path], capture_output=True, text=True).stdout
    return [Path(name) for name in re.findall(r"(/\S+) \(0x", listing)]


def put(root, path, source=None):
    """Copy a file or a directory to that path under the root. By default it is our own."""
    copy, source = root / Path(path).relative_to("/"), Path(source or path)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, copy, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, copy)


def put_programs(root, programs):
    """Copy each program to its path, and give it a name in the PATH."""
    (root / "programs").mkdir(parents=True, exist_ok=True)
    for name, program in programs.items():
        (root / "programs" / name).symlink_to(program)
        put(root, program)


def write_initramfs(root):
    need("cpio")
    paths = [root, *root.rglob("*")]
    for path in paths:
        if not path.is_symlink():
            path.chmod(0o755)
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", "../initramfs"],
                   input="".join(f"{path.relative_to(root)}\n" for path in paths), text=True,
                   cwd=root, check=True)
    return root.with_name("initramfs")


def by_name(files):
    return {Path(path).name: Path(path).absolute() for path in files}


class X86System:
    """What an x86-64 guest is made of: an initramfs alone."""

    machine, console, tool = "x86_64", "ttyS0", STATIC
    # What is turned off is slow to emulate. With ERMS the kernel would copy byte by byte.
    hardware = ["-cpu", "max,-erms,-la57", "-m", "1024"]

    def __init__(self, files=()):
        self.files = by_name(files)

    def prepare(self, root, version, line):
        """Fill the initramfs. Returns further options of QEMU, and the sockets that they name."""
        need("busybox")
        programs = {"attach-prof": STATIC, "busybox": Path(shutil.which("busybox")),
                    "anchor": build("anchor.c"), **self.files}
        put_programs(root, programs)
        for program in programs.values():
            for library in libraries_of(program):
                put(root, library)
        put(root, "/init", SCRIPTS / "init")
        return ["-chardev", f"socket,id=line,fd={line.fileno()}", "-serial", "chardev:line"], []


class Aarch64System:
    """
    What an aarch64 guest is made of: a root of Debian's packages, and our files over it.

    `runtimes` has a package of conda-forge for each name that runtimes.installed() is to find.
    `directories` has one of ours for each place in the guest. Each becomes a disk, made once.
    """

    machine, console = "aarch64", "ttyAMA0"
    # This has pointer authentication, by a cheap hash, and BTI. Vectors are slow to emulate, and
    # Linux 5.10 does not boot with LPA2.
    hardware = ["-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off,sme=off,lpa2=off", "-m", "2048"]

    def __init__(self, files=(), packages=(), suite="bookworm", runtimes=(), directories=()):
        self.files = by_name(files)
        self.root = debian_root(suite, packages)
        self.disks = {"/": self.root, **dict(directories)}
        for name, package in dict(runtimes).items():
            place = CACHE / "runtimes" / name
            self.disks[place] = conda_prefix(package, place)
        self.disks = {place: disk_of(Path(path).resolve()) for place, path in self.disks.items()}
        self.static_only = suite == "bullseye"  # its glibc is older than the one that we link
        self.products = list(PRODUCTS)
        self.scratch = self.tool = None

    def put_files(self, root):
        products = {name: AARCH64_BUILD / name for name in self.products}
        if self.static_only:
            products["attach-prof"] = products["attach-prof-static"]
        for name, path in products.items():
            if path.exists():
                put(root, self.tool.parent / name, path)
        for name in "contrib", "docs", "man", "src/preload", "tests":
            put(root, SOURCE / name)
        anchor = build("anchor.c", "-static", compiler=f"{guest_compilers.TRIPLET}-gcc")
        put_programs(root, {"anchor": anchor, **self.files})
        (root / "programs/attach-prof").symlink_to(self.tool)
        put(root, "/programs/busybox", self.root / "bin/busybox")
        put(root, "/init", SCRIPTS / "init")
        for path in guest_compilers.compilers_for(self.root):
            put(root, path, SCRIPTS / "compile")
        for stamp in CACHE.glob("runtimes/go-*/.installed"):
            put(root, stamp)

    def prepare(self, root, version, line):
        self.scratch = root.with_name("x")  # short, since the path of a socket has a limit
        self.tool = self.scratch / "build" / "attach-prof"
        self.put_files(root / "files")
        put(root, "/busybox", self.root / "bin/busybox")
        put(root, "/init", SCRIPTS / "mount-root")
        put(root, "/modules", kernel(self.machine, version) / "modules")
        (root / "disks").mkdir()
        options = []
        for number, (place, image) in enumerate(self.disks.items()):
            (root / "disks" / f"{number:02}").write_text(str(place))
            options += ["-drive", f"if=none,id=disk{number},format=raw,snapshot=on,file={image}",
                        "-device", f"virtio-blk-device,drive=disk{number},serial={number:02}"]
        ours, theirs = socket.socketpair()
        threading.Thread(target=guest_compilers.serve, args=(ours, self.root, self.scratch),
                         daemon=True).start()
        options += ["-device", "virtio-serial-device"]
        for name, backend in [("line", f"socket,fd={line.fileno()}"),
                              ("compilers", f"socket,fd={theirs.fileno()}"),
                              ("output", "file,path=/dev/stdout,append=on")]:
            options += ["-chardev", f"{backend},id={name}",
                        "-device", f"virtserialport,chardev={name},name={name}"]
        settings = {"GUEST_SCRATCH": self.scratch, "ATTACH_PROF_BUILD": self.tool.parent,
                    "TMPDIR": self.scratch / "tmp", "XDG_CACHE_HOME": CACHE.parent,
                    "HOME": "/root", "LANG": "C.UTF-8"}
        (root / "files/environment").write_text("".join(
            f"export {name}={shlex.quote(str(value))}\n" for name, value in settings.items()))
        return options, [theirs]


SYSTEMS = {system.machine: system for system in (X86System, Aarch64System)}


def start_qemu(system, version, directory, role, console, **popen):
    """Returns the process and the line to the guest. The role is tests/guest/init's argument."""
    qemu = f"qemu-system-{system.machine}"
    need(qemu)
    line, far_end = socket.socketpair()
    options, sockets = system.prepare(directory / "root", version, far_end)
    preemption = "preempt=full " if version == "newest" else ""
    process = subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", qemu, "-accel", "tcg", *system.hardware, "-smp", "2",
         "-nodefaults", "-display", "none", "-no-reboot",
         "-kernel", kernel(system.machine, version) / "vmlinuz",
         "-initrd", write_initramfs(directory / "root"), "-append",
         f"console={system.console} quiet panic=-1 maxcpus=1 no_timer_check mitigations=off "
         f"init_on_alloc=0 {preemption}-- {role}",
         "-chardev", f"{console},id=console", "-serial", "chardev:console", *options],
        pass_fds=[end.fileno() for end in (far_end, *sockets)], **popen)
    for end in far_end, *sockets:
        end.close()
    return process, line


class Guest:
    """A booted guest that runs shell commands as root. As a context it ends with a power cut."""

    def __init__(self, version, system):
        self.version = version
        self.directory = tempfile.TemporaryDirectory()
        self.console = Path(self.directory.name, "console")
        self.serial_numbers = itertools.count()
        self.qemu, self.line = start_qemu(system, version, self.console.parent, "serve",
                                          f"file,path={self.console}", stdin=subprocess.DEVNULL)
        self.tool = system.tool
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

    def fetch(self, path):
        """The content of a file."""
        return base64.b64decode(self.shell(f"base64 {path}").stdout)

    def pytest(self, *arguments, timeout=None):
        """Run pytest in tests/e2e of an aarch64 guest, with our output, and return its status."""
        settings = [f"{name}={os.environ[name]}" for name in TEST_SETTINGS if name in os.environ]
        command = ["/usr/bin/env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", *settings, "python3", "-m",
                   "pytest", "-p", "no:cacheprovider", "--strict-markers", "-v", "-ra",
                   "--tb=short", *arguments]
        sys.stdout.flush()
        return self.shell(f"""
            cd {shlex.quote(str(SOURCE))}/tests/e2e
            {shlex.join(command)} >/dev/output 2>&1""", None, timeout).returncode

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


def parse_arguments():
    def pair(text):
        return text.split(":", 1)

    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version", choices=SUITES, nargs="?", default="6.1")
    parser.add_argument("-m", "--machine", choices=ARCHITECTURES, default=MACHINE)
    parser.add_argument("-f", "--file", action="append", default=[], help="repeatable")
    parser.add_argument("-c", "--command")
    parser.add_argument("-g", "--get", action="append", default=[], metavar="FILE",
                        help="afterwards, copy this from the guest into the current directory")
    arm = parser.add_argument_group("for aarch64; what follows -- is for pytest")
    arm.add_argument("-s", "--suite", default="bookworm")
    arm.add_argument("-p", "--package", action="append", default=[], help="repeatable")
    arm.add_argument("-r", "--runtime", action="append", default=[], type=pair,
                     metavar="NAME:PACKAGE", help="from conda-forge, as in jdk-21:openjdk=21")
    arm.add_argument("-d", "--directory", action="append", default=[], type=pair,
                     metavar="PLACE:DIRECTORY", help="a large one of ours, as a disk")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end], argparse.Namespace(tests=words[end + 1:]))


def main():
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its files are removed
    if options.machine == "aarch64":
        system = Aarch64System(options.file, options.package, options.suite, options.runtime,
                               options.directory)
    else:
        system = X86System(options.file)
    if options.command is None and not options.tests:
        with tempfile.TemporaryDirectory() as directory:
            qemu, line = start_qemu(system, options.version, Path(directory), "interact",
                                    "stdio,signal=off")
            with line:
                return qemu.wait()
    with Guest(options.version, system) as guest:
        status = 0
        if options.command:
            result = guest.shell(options.command, status=None, timeout=None)
            sys.stdout.write(result.stdout)
            sys.stderr.write(result.stderr)
            status = result.returncode
        if options.tests:
            status = status or guest.pytest(*options.tests)
        for path in options.get:
            Path(Path(path).name).write_bytes(guest.fetch(path))
    return status


if __name__ == "__main__":
    sys.exit(main())

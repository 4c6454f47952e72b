"""What guests boot from. It is downloaded once, and kept in ~/.cache/attach-prof/guests."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import CACHE, SOURCE, built, need

SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie", "newest": "trixie-backports"}
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# In the order of loading. A kernel that has no such file has the module built in.
MODULES = ["virtio", "virtio_ring", "virtio_mmio", "virtio_blk", "virtio_console",
           "unix_diag", "inet_diag", "tcp_diag", "udp_diag"]
# A shell and its tools, the libraries of attach-prof, and what targets are linked against.
BASE_PACKAGES = ["base-passwd", "bash", "binutils", "busybox-static", "coreutils", "dash", "grep",
                 "libc-bin", "libc6-dev", "libdw1", "libjansson4", "libncursesw6", "libstdc++6",
                 "mount", "procps", "python3-pytest", "sed", "util-linux"]
ROOM_BYTES = 4 << 30


def cached(name, recipe, make):
    return built(name, recipe, make, CACHE / "guests")


def unpack(machine, *arguments):
    subprocess.run([SOURCE / "contrib" / "unpack-debian", "-a", ARCHITECTURES[machine], *arguments],
                   check=True)


def kernel(machine, version):
    """A directory with Debian's cloud kernel as `vmlinuz`, and with `modules` sorted by name."""
    def make(directory):
        (directory / "modules").mkdir(parents=True)
        with tempfile.TemporaryDirectory() as files:
            unpack(machine, "-f", "linux-(image|binary|modules)-", files, SUITES[version],
                   f"linux-image-cloud-{ARCHITECTURES[machine]}")
            shutil.copyfile(next(filter(Path.is_file, Path(files).rglob("vmlinuz*"))),
                            directory / "vmlinuz")
            for number, name in enumerate(MODULES):
                for path in Path(files).rglob(f"{name}.ko*"):
                    shutil.copyfile(path, directory / "modules" / f"{number:02}-{path.name}")

    return cached("kernel", (machine, version, MODULES), make)


def compile_python(root):
    """Debian leaves this to the installation. Without it pytest would take a minute to start."""
    for library in root.glob("usr/lib/python3.*"):
        ours = CACHE / "runtimes" / library.name.replace("python", "python-") / "bin"
        if python := shutil.which(library.name, path=f"/usr/bin:{ours}"):
            subprocess.run([python, "-m", "compileall", "-qq", "-s", root, "-p", "/", library,
                            root / "usr/lib/python3/dist-packages"])


def debian_root(suite, packages):
    """A directory with these arm64 packages, the base ones, and all that they depend on."""
    packages = sorted({*BASE_PACKAGES, *packages})

    def make(root):
        unpack("aarch64", "-r", root, suite, *packages)
        for name in "passwd", "group":
            shutil.copyfile(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
        (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
        for name in "doc", "locale", "man":
            shutil.rmtree(root / "usr/share" / name, ignore_errors=True)
        compile_python(root)

    return cached("root", (suite, packages), make)


def conda_prefix(package, place):
    """A directory with conda-forge's aarch64 build of a package, to be mounted at that place."""
    def make(prefix):
        need("micromamba")
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--platform", "linux-aarch64",
                        "--prefix", prefix, "--relocate-prefix", place, "--override-channels",
                        "-c", "conda-forge", package], check=True,
                       env={**os.environ, "CONDA_OVERRIDE_GLIBC": "2.36"})
        (prefix / ".installed").write_text(package)

    return cached("prefix", (package, place), make)


def disk_of(directory):
    """A sparse ext4 image of a directory, with room to write. The directory must not change."""
    def make(image):
        subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum",
                        "-E", "root_owner=0:0", "-d", directory, image, f"{ROOM_BYTES >> 10}k"],
                       check=True, stdout=subprocess.DEVNULL)

    return cached("disk", (directory, directory.stat().st_mtime_ns), make)

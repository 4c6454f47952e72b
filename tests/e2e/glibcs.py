"""Targets that run on other releases of glibc, which .ci/install-glibcs installs."""

import subprocess
from pathlib import Path

import pytest

from harness import MACHINE, build, built
from runtimes import ROOT as RUNTIMES

ROOT = RUNTIMES.parent / "glibcs"
LOADER = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}[MACHINE]
SYSTEM_LIBRARIES = Path(f"/lib/{MACHINE}-linux-gnu")
# "newest" is that of Debian's next release: 2.43 or later.
VERSIONS = ["2.17", "2.28", "2.31", "2.34", "system", "2.39", "2.41", "newest"]
# These two are there again as NAME-full, with their debug files and static libraries.
FULL_VERSIONS = ["2.41-full", "newest-full"]


def installed(version):
    if not (ROOT / version / ".installed").exists():
        pytest.skip(f"glibc {version} is not installed: run .ci/install-glibcs")
    return ROOT / version


def libraries(version):
    """The directory with the loader and libc.so.6 of a release."""
    return SYSTEM_LIBRARIES if version == "system" else (installed(version) / "libraries").resolve()


def sysroot_flags(version):
    """To compile and link against one of the releases 2.17, 2.28, 2.34 and 2.39."""
    sysroot = (installed(version) / "sysroot").resolve()
    return [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64",
            f"-L{sysroot}/lib64"]


def build_for(version, source, *flags, stripped=False, **options):
    """
    Like harness.build(), for a C program that runs on the given release. It is linked against the
    oldest, so it has to look up newer functions, such as mallinfo2, with dlsym. If `stripped`, it
    gets a copy of the libraries that has only the exported names.
    """
    if version == "system" and not stripped:
        return build(source, *flags, "-ldl", **options)
    directory = _stripped_libraries(version) if stripped else libraries(version)
    # Unlike RUNPATH, the older RPATH also holds for what the libraries need, and preloaded ones.
    return build(source, *([] if version == "system" else sysroot_flags("2.17")), *flags, "-ldl",
                 f"-Wl,--dynamic-linker={directory}/{LOADER}",
                 f"-Wl,--disable-new-dtags,-rpath={directory}", **options)


def _strip_libraries(source, directory):
    """Without their build ids and links, no debug file on this machine can give the names back."""
    directory.mkdir()
    for name in ("libc.so.6", "libpthread.so.0", "libdl.so.2", LOADER):
        subprocess.run(["objcopy", "-S", "-R.note.gnu.build-id", "-R.gnu_debuglink", source / name,
                        directory / name], check=True, stderr=subprocess.DEVNULL)


def _stripped_libraries(version):
    source = libraries(version)
    recipe = (source, (source / "libc.so.6").stat().st_mtime)
    return built("stripped", recipe, lambda directory: _strip_libraries(source, directory))


def build_static_for(version, source, *flags):
    """For a release that has a sysroot, for one of FULL_VERSIONS, or for the system's."""
    if version in FULL_VERSIONS:
        directory = libraries(version)
        return build(source, "-static", f"-B{directory}", f"-L{directory}", *flags)
    if version == "system":
        return build(source, "-static", *flags)
    # This machine's libgcc wants a function of 2.35 to throw exceptions with, which C does not do.
    return build(source, "-static", *sysroot_flags(version), "-Wl,--defsym=_dl_find_object=0",
                 *flags)

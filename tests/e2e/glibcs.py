"""Targets that run on other releases of glibc, which .ci/install-glibcs installs."""

import pytest

from harness import build
from runtimes import ROOT as RUNTIMES

ROOT = RUNTIMES.parent / "glibcs"
# "newest" is that of Debian's next release: 2.43 or later.
VERSIONS = ["2.17", "2.28", "2.31", "2.34", "system", "2.39", "2.41", "newest"]


def installed(version):
    if not (ROOT / version / ".installed").exists():
        pytest.skip(f"glibc {version} is not installed: run .ci/install-glibcs")
    return ROOT / version


def libraries(version):
    """The directory with the loader and libc.so.6 of a release."""
    return (installed(version) / "libraries").resolve()


def sysroot_flags(version):
    """To compile and link against one of the releases 2.17, 2.28, 2.34 and 2.39."""
    sysroot = (installed(version) / "sysroot").resolve()
    return [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64",
            f"-L{sysroot}/lib64"]


def build_for(version, source, *flags, **options):
    """
    Like harness.build(), for a C program that runs on the given release. It is linked against the
    oldest, so it has to look up newer functions, such as mallinfo2, with dlsym.
    """
    if version == "system":
        return build(source, *flags, "-ldl", **options)
    directory = libraries(version)
    # Unlike RUNPATH, the older RPATH also holds for what the libraries need, and preloaded ones.
    return build(source, *sysroot_flags("2.17"), *flags, "-ldl",
                 f"-Wl,--dynamic-linker={directory}/ld-linux-x86-64.so.2",
                 f"-Wl,--disable-new-dtags,-rpath={directory}", **options)

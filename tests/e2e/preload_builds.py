"""Other builds of libattach-prof.so, and what is in its memory."""

import json
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path

from allocation import peek, poke, symbol_address
from harness import MACHINE, PRELOAD, SOURCE, built, need

SOURCES = SOURCE / "src" / "preload"
RELEASED = SOURCE / "tests" / "samples" / "preload-0.1.tar.gz"
# musl-gcc links the libgcc that was built for glibc, whose atomics on aarch64 call into that.
MUSL_FLAGS = ("-mno-outline-atomics",) if MACHINE == "aarch64" else ()


def compile_with(directory, output, *flags, compiler="gcc"):
    need(compiler)
    subprocess.run([compiler, "-O2", "-D_GNU_SOURCE", f"-I{directory}", f"-I{directory}/include",
                    *flags, "-o", output], check=True)


def compile_library(directory, output, *flags, **options):
    compile_with(directory, output, "-shared", "-fPIC", "-fvisibility=hidden", "-fexceptions",
                 "-ftls-model=initial-exec", "-fno-builtin", "-Wl,-Bsymbolic,-z,now",
                 *Path(directory).glob("*.c"), *flags, **options)


def recipe(*words):
    return words, [path.read_bytes() for path in sorted(SOURCES.rglob("*.[ch]"))]


def rebuilt(*flags, compiler="gcc"):
    """From today's sources."""
    flags += MUSL_FLAGS if compiler == "musl-gcc" else ()
    return built(PRELOAD.name, recipe(flags, compiler),
                 lambda output: compile_library(SOURCES, output, *flags, compiler=compiler))


def released():
    """From the sources of release 0.1."""
    def make(output):
        with tempfile.TemporaryDirectory() as directory, tarfile.open(RELEASED) as archive:
            archive.extractall(directory)
            compile_library(directory, output, "-ldl", "-pthread")
    return built(PRELOAD.name, RELEASED.read_bytes(), make)


def with_parts(source, *parts):
    """A program of tests/targets, linked with some of the library's files."""
    path = SOURCE / "tests" / "targets" / source
    return built(path.stem, recipe(path.read_bytes(), parts), lambda output: compile_with(
        SOURCES, output, f"-I{SOURCES.parent}", path, *(SOURCES / part for part in parts)))


class Shared:
    """The memory of the library in a process, as src/preload/shared.h lays it out."""

    def __init__(self, pid):
        self.pid = pid
        self.layout = json.loads(subprocess.check_output([with_parts("preload_layout.c")]))
        anchor = symbol_address(pid, PRELOAD.name, "attach_prof_site_anchor")
        self.start = word_at(pid, anchor + 16) - self.layout["ring"]

    def word(self, name, offset=0):
        return word_at(self.pid, self.start + self.layout[name] + offset)

    def set_word(self, name, value):
        poke(self.pid, self.start + self.layout[name], struct.pack("Q", value))

    def followed_blocks(self):
        return self.word("control.blocks.count")

    def samples(self):
        return self.word("ring.heads.sequence")

    def heartbeats(self):
        """Of the readers that have a lease."""
        offsets = range(0, self.layout["readers_bytes"], self.layout["reader_bytes"])
        return list(filter(None, (self.word("control.readers", offset) for offset in offsets)))

    def fill_table(self):
        """Take every slot, with a tag that no block has."""
        poke(self.pid, self.start + self.layout["tags"], b"\2" * self.layout["slots"])


class ReleasedReader:
    """Reads the ring as release 0.1 does. Its numbers are that release's, and so never change."""

    SEQUENCE, POSITIONS, SLOTS, DATA, DATA_BYTES = 16, 32, 8192, 32 + 8 * 8192, 8 << 20

    def __init__(self, pid):
        self.pid = pid
        anchor = symbol_address(pid, PRELOAD.name, "attach_prof_site_anchor")
        version, itself, self.ring = struct.unpack("3Q", peek(pid, anchor, 24))
        assert (version, itself) == (1, anchor)
        self.first = word_at(pid, self.ring + self.SEQUENCE)
        poke(pid, self.ring, struct.pack("2Q", 1, 1))

    def samples(self):
        """The thread and the weight of each one so far."""
        found = []
        for expected in range(self.first, word_at(self.pid, self.ring + self.SEQUENCE)):
            position = word_at(self.pid, self.ring + self.POSITIONS + expected % self.SLOTS * 8)
            address = self.ring + self.DATA + position % self.DATA_BYTES
            sequence, weight, return_address, _, _, stack_bytes, tid = struct.unpack(
                "5QIi", peek(self.pid, address, 48))
            assert sequence == expected and return_address and 0 < stack_bytes <= 256 << 10
            found.append((tid, weight))
        return found


def word_at(pid, address):
    return struct.unpack("Q", peek(pid, address, 8))[0]

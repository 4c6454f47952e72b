"""What each folder of src/ may include, and that nothing depends on itself by a detour."""

import graphlib
import re
import subprocess
from pathlib import PurePath

import pytest

from harness import BUILD, SOURCE, need

SRC = SOURCE / "src"
RUNTIMES = sorted(path.name for path in (SRC / "runtime").iterdir() if path.is_dir())
ARCHITECTURES = sorted(path.name for path in (SRC / "arch").iterdir() if path.is_dir())

# Besides its own headers, and those of util.
MAY_INCLUDE = {
    "util": "",
    "arch": "",
    **{f"arch/{name}": "arch" for name in ARCHITECTURES},
    "elf": "arch",
    "proc": "arch",
    "modules": "elf proc",
    "libc": "arch elf modules proc",
    "profile": "",
    "sample": "arch profile",
    "sink": "profile sample",
    "sampler": "arch libc proc sample",
    "unwind": "arch elf profile sample",
    "alloc": "arch elf libc modules preload proc profile",
    "heap": "alloc arch elf libc modules proc profile runtime symbolize",
    "probe": "alloc arch elf libc modules proc profile",
    "runtime": "alloc elf libc modules proc profile sample unwind",
    **{f"runtime/{name}": "alloc arch elf libc proc profile runtime sample unwind"
       for name in RUNTIMES},
    "runtime/go": "alloc arch arch/aarch64 elf proc runtime sample unwind",
    "runtime/hotspot": "alloc arch arch/aarch64 arch/x86_64 elf libc proc profile runtime sample "
                       "unwind",
    "runtime/v8": "arch arch/aarch64 arch/x86_64 elf runtime unwind",
    "symbolize": "elf modules profile runtime",
    "inspect": "arch libc modules proc profile runtime symbolize",
    "recorder": "alloc elf heap inspect libc modules probe proc profile runtime sample sampler "
                "sink symbolize unwind",
    "report/wording": "profile",
    "report": "profile report/wording",
    "report/json": "profile report report/wording",
    "report/text": "report report/wording",
    "report/web": "report report/json report/text report/wording",
    "store": "profile report report/json report/text report/web report/wording",
    "watch": "profile recorder report",
    "cli": "alloc heap preload probe proc profile recorder report report/json report/text "
           "report/wording runtime sampler sink store symbolize watch",
    "preload": "",
}

SOURCES = {path.relative_to(SRC): path.read_text() for path in SRC.rglob("*.[ch]")
           if "include" not in path.relative_to(SRC).parts}


def includes(path):
    names = re.findall(r'^#include "(.*/.*\.h)"', SOURCES[path], re.MULTILINE)
    return [PurePath(name) for name in names if PurePath(name) in SOURCES]


def assert_no_circle(graph):
    try:
        graphlib.TopologicalSorter({node: set(needs) - {node}
                                    for node, needs in graph.items()}).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(map(str, error.args[1])))


def test_each_folder_includes_just_what_is_listed():
    found = {str(path.parent): set() for path in SOURCES}
    for path in SOURCES:
        found[str(path.parent)] |= {str(header.parent) for header in includes(path)}
    assert found.keys() == MAY_INCLUDE.keys()
    for folder, included in found.items():
        allowed = {folder, *MAY_INCLUDE[folder].split()}
        if folder != "preload":
            allowed.add("util")
        assert included <= allowed, folder


def test_the_list_has_no_circle():
    assert_no_circle({folder: listed.split() for folder, listed in MAY_INCLUDE.items()})


def test_no_files_include_each_other_in_a_circle():
    graph = {}
    for path in SOURCES:
        graph.setdefault(path.with_suffix(""), set()).update(
            header.with_suffix("") for header in includes(path))
    assert sum(map(len, graph.values())) > len(graph)
    assert_no_circle(graph)


def test_no_files_call_each_other_in_a_circle():
    need("nm")
    objects = [BUILD / "src" / path.with_suffix(".o") for path in SOURCES if path.suffix == ".c"]
    listing = subprocess.run(["nm", "-AgP", *(path for path in objects if path.exists())],
                             check=True, capture_output=True, text=True).stdout
    defined_in, wanted = {}, {}
    for path, name, kind in re.findall(r"^(.*): (\S+) (\w)", listing, re.MULTILINE):
        if kind == "U":
            wanted.setdefault(path, set()).add(name)
        else:
            defined_in[name] = path
    assert len(wanted) > 100
    assert_no_circle({path: [defined_in[name] for name in names if name in defined_in]
                      for path, names in wanted.items()})


def test_only_its_folder_and_the_table_name_a_runtime():
    pattern = re.compile(rf"\b({'|'.join(RUNTIMES)})_\w+|\"(Go|Java|\.NET|node|Python)\"")
    knowing = {str(path) for path, text in SOURCES.items()
               if str(path.parent.parent) != "runtime" and pattern.search(text)}
    assert knowing == {"runtime/table.c"}


def test_one_file_calls_ptrace():
    assert [str(path) for path, text in SOURCES.items() if "ptrace(PTRACE_" in text] == [
        "sampler/tracer.c"]

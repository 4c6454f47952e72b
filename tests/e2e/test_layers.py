"""A folder of src/ includes only from the folders before it."""

import re

from harness import SOURCE

LAYERS = ["util", "arch", "elf", "target", "alloc", "capture", "unwind", "profile", "symbolize",
          "inspect", "recorder", "report", "cli"]


def sources(folder):
    return {path: path.read_text() for path in (SOURCE / "src" / folder).rglob("*.[ch]")}


def included_folders(text):
    return set(re.findall(r'^#include "(\w+)/.*\.h"', text, re.MULTILINE))


def test_every_folder_has_its_place():
    folders = {path.name for path in (SOURCE / "src").iterdir() if path.is_dir()}
    assert folders == {*LAYERS, "preload"}


def test_includes_point_backwards():
    for position, layer in enumerate(LAYERS):
        for path, text in sources(layer).items():
            assert included_folders(text) <= {*LAYERS[:position + 1], "preload"}, path


def test_the_preload_library_stands_alone():
    for path, text in sources("preload").items():
        assert included_folders(text) <= {"preload"}, path


def test_one_file_calls_ptrace():
    callers = [path.name for path, text in sources("").items() if "ptrace(PTRACE_" in text]
    assert callers == ["tracer.c"]

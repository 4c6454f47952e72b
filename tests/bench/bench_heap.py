"""What `heap` costs for each GiB of heap, in CPU time and in memory. HEAP_MIB sets the size."""

import json
import os
import statistics

import glibcs
from harness import TOOL, Target, build, run
from measuring import call, unless_missing, verdict

GIB = 1 << 30
BYTES = int(os.environ.get("HEAP_MIB", 1024)) << 20
ROUNDS = 3
TARGET_SECONDS = 0.5
# The command of hoarder.c, its size, and what one block takes on average.
SHAPES = {
    "blocks of 24 B": ("keep", 24, 32),
    "blocks of 4 KB": ("keep", 4000, 4016),
    "mapped blocks of 200 KB": ("keep", 200_000, 200_704),
    "up to 512 B, half freed in order": ("mix", 512, 272),
    "up to 512 B, most freed at random": ("shuffle", 512, 272),
    "up to 120 B, most freed at random": ("shuffle", 120, 78),
}


def measure(name, program, verb, size, average, heap_bytes=BYTES):
    with Target(program) as target:
        target.send(f"{verb} {size} {heap_bytes // average}")
        target.expect("done")
        command = [TOOL, "heap", "-p", target.pid]
        result = run("-f", "json", tool=["/usr/bin/time", "-f", "%M", *command])
        seconds = statistics.median(call(*command)[0] for _ in range(ROUNDS))
    (heap,) = json.loads(result.stdout)["heaps"]
    cost = seconds * GIB / (heap["system_bytes"] + heap["mapped_bytes"])
    print(f"{name}: {int(result.stderr) / 1024:.1f} MiB of memory, {cost:.2f} s of CPU a GiB, "
          f"at most {TARGET_SECONDS}:", verdict(cost <= TARGET_SECONDS), *heap["warnings"])


def main():
    for name, shape in SHAPES.items():
        measure(name, build("hoarder.c", "-s"), *shape)
    # Its lists are followed block by block, and at full size would be given up.
    with unless_missing():
        name = list(SHAPES)[-1]
        measure(f"{name}, glibc 2.31", glibcs.build_for("2.31", "hoarder.c", "-s"), *SHAPES[name],
                heap_bytes=BYTES // 8)


if __name__ == "__main__":
    main()

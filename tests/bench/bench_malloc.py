"""What libattach-prof.so adds to a malloc/free pair: idle, in use, and after a tool was killed."""

import time

from allocation import preloading
from harness import Recording, Target, build

TARGET_RATIO = 1.4
# How long the library follows blocks for a tool that has fallen silent
FOLLOW_SECONDS = 10
TURNS = 5


def compare(label, plain, preloaded, target=""):
    """The two take turns, so that a slow spell of the machine falls on both."""
    turns = [(plain.ask(), preloaded.ask()) for _ in range(TURNS)]
    plain_ns, preloaded_ns = map(min, zip(*turns))
    print(f"  {label:<26} {preloaded_ns:5.1f} ns against {plain_ns:5.1f} ns: "
          f"{preloaded_ns / plain_ns:.2f} times{target}")


def main():
    print("A malloc/free pair of 16 to 256 bytes, with and without libattach-prof.so")
    target = f" (target: at most {TARGET_RATIO})"
    program = build("alloc_pairs.c")
    with Target(program) as plain, Target(program, env=preloading()) as preloaded:
        compare("no tool attached", plain, preloaded, target)
        with Recording("-p", preloaded.pid, "-m", "alloc"):
            compare("while sites are sampled", plain, preloaded)
        with Recording("-p", preloaded.pid, "-m", "leak"):
            preloaded.ask("keep")
            compare("while blocks are followed", plain, preloaded)
        preloaded.ask()
        time.sleep(FOLLOW_SECONDS)
        compare("after the tool is killed", plain, preloaded, target)


if __name__ == "__main__":
    main()

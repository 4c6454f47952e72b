"""The time per unwound frame, beside libdwfl's dwfl_thread_getframes on the same stacks."""

import json
import statistics
import subprocess

from harness import BUILD
from measuring import verdict

TARGET_RATIO = 25


def main():
    output = subprocess.check_output([BUILD / "tests/bench/unwind_speed"], text=True)
    rounds = [json.loads(line) for line in output.splitlines()]
    print(f"{rounds[0]['frames']} frames, the same from both; medians of {len(rounds)} rounds")
    for name in "libdwfl", "walk", "walk and store":
        ratio = statistics.median(times["libdwfl"] / times[name] for times in rounds)
        outcome = verdict(ratio >= TARGET_RATIO)
        print(f"{name:15} {statistics.median(times[name] for times in rounds):7.1f} ns a frame"
              + (f"  {ratio:5.1f} times less" if name != "libdwfl" else "")
              + (f" (target {TARGET_RATIO}: {outcome})" if name == "walk" else ""))


if __name__ == "__main__":
    main()

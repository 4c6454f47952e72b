"""Ten times the input should take about ten times the time; and a large page should stay quick."""

import tempfile
import time
from pathlib import Path

from browser import chromium
from harness import run
from profiles import folded_stacks

SMALL, LARGE = 20_000, 200_000
FORMATS = ["text", "json", "folded", "svg", "html", "speedscope", "pprof"]
ACTIONS = {
    "zoom": "document.querySelectorAll('.frame')[5].click()",
    "search": "byId('search').value = 'leaf_1'; search()",
    "callers view": "byId('view').value = 'callers'; drawGraph()",
}


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def scaling(directory):
    for count in (SMALL, LARGE):
        (directory / f"{count}.folded").write_text(folded_stacks(count))
        run("report", f"{count}.folded", "-o", f"{count}.pb.gz", cwd=directory)
    jobs = [f"report {{0}}.folded -f {name}" for name in FORMATS]
    jobs += ["report {0}.pb.gz", "report {0}.pb.gz {0}.pb.gz", "diff {0}.folded {0}.pb.gz -f svg"]
    print(f"{'N stacks':34} {SMALL:>9,} {LARGE:>9,}  ratio (target: about 10)")
    for job in jobs:
        small, large = (
            min(seconds(lambda: run(*job.format(count).split(), "-qo/dev/null", cwd=directory))
                for _ in range(2)) for count in (SMALL, LARGE))
        print(f"{job.format('N'):34} {small:7.2f} s {large:7.2f} s  {large / small:5.1f}")


def page(directory):
    run("report", "-", "-o", directory / "warm-up.html", input="main 1")
    run("report", "-", "-o", directory / "big.html", input=folded_stacks(50_000))
    with chromium() as driver:
        driver.get((directory / "warm-up.html").as_uri())
        times = {"load": seconds(lambda: driver.get((directory / "big.html").as_uri()))}
        for name, script in ACTIONS.items():
            times[name] = seconds(
                lambda: driver.execute_script(f"{script}; return document.body.offsetHeight"))
    print("HTML with 50,000 stacks:", ", ".join(f"{k} {v:.2f} s" for k, v in times.items()))


def main():
    with tempfile.TemporaryDirectory() as directory:
        scaling(Path(directory))
        page(Path(directory))


if __name__ == "__main__":
    main()

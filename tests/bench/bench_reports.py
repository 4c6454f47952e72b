"""Ten times the input should take about ten times the time; and a large page should stay quick."""

import tempfile
import time
from pathlib import Path

from browser import chromium
from firefox import firefox
from harness import run
from profiles import MS, Profile, folded_stacks

SMALL, LARGE = 20_000, 200_000
FORMATS = ["text", "json", "folded", "svg", "html", "speedscope", "pprof"]
FRAGMENTS = {"search": "search=leaf_1", "span": "from=20&to=800", "weight": "weight=wall",
             "callers view": "reverse=1"}
ACTIONS = {"zoom": "document.querySelectorAll('.frame')[5].click()"} | {
    name: f"location.hash = '{fragment}'" for name, fragment in FRAGMENTS.items()}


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


def timed_profile(threads):
    """50,000 stacks with two samples each, in 1,000 s."""
    profile = Profile(seconds=1000)
    profile.process()
    lines = folded_stacks(50_000).splitlines()
    samples = []
    for number, line in enumerate(lines):
        if number % (len(lines) // threads) == 0:
            profile.thread("worker", 1000 + len(profile.threads))
        profile.stack(line.rpartition(" ")[0].split(";"), cpu=20 * MS, samples=2)
        for half in 0, 1:
            profile.sample((half * len(lines) + number) * 10 * MS, 10 * MS, cpu=10 * MS)
            samples.append(profile.extra)
            profile.extra = b""
    profile.extra = b"".join(samples)
    return profile


def pages(directory):
    run("report", "-", "-o", directory / "warm-up.html", input="main 1")
    files = {f"{threads:,} threads": directory / f"{threads}.html" for threads in (4, 1000)}
    for path in files.values():
        run("report", timed_profile(int(path.stem)).save(directory / "timed"), "-o", path)
    print("HTML with 50,000 stacks and 100,000 samples")
    for browser in chromium, firefox:
        with browser() as driver:
            for title, path in files.items():
                driver.get((directory / "warm-up.html").as_uri())
                times = {"load": seconds(lambda: driver.get(path.as_uri()))}
                for name, script in ACTIONS.items():
                    times[name] = seconds(lambda: driver.execute_script(
                        f"{script}; return document.body.offsetHeight"))
                print(f"{browser.__name__}, {title}:",
                      ", ".join(f"{k} {v:.2f} s" for k, v in times.items()))


def main():
    with tempfile.TemporaryDirectory() as directory:
        scaling(Path(directory))
        pages(Path(directory))


if __name__ == "__main__":
    main()

"""The HTML report's timeline and spans, used in a real browser."""

import pytest

from browser import END, ENTER, ESCAPE, HOME, LEFT, RIGHT, SHIFT, frame
from profiles import MIB, MS, REST, SECOND, SERVE, Profile, counts, report, shop, spiky

pytest_plugins = ["browser_fixtures"]

BURST = "#from=6&to=6.15"


def span(page):
    return tuple(map(float, page.each("#from, #to", "e.value")))


def self_times(page):
    names, times = page.texts("#functions td button"), page.texts("#functions td:first-child .dim")
    return {name: time for name, time in zip(names, times) if time != "0"}


def extent(page, selector, seconds=10):
    """From when to when something is drawn, if its chart shows that many seconds."""
    (chart,) = page.each(selector, "e.closest('.track, #axis').getBoundingClientRect().toJSON()")
    rect = page.rect(selector)
    return pytest.approx([seconds * (rect[side] - chart["left"]) / chart["width"]
                          for side in ("left", "right")], abs=seconds / 200)


def lane(number):
    return f"#lanes > :nth-child({2 * number})"


def readout(page, chart, part):
    page.hover(chart, part)
    return page.seen("#readout div")


@pytest.mark.parametrize("kind", ["mouse", "touch"])
def test_a_drag_chooses_a_span(page, kind):
    page.show(spiky())
    before = page.rect("#overview")
    page.drag("#overview", 0.7, 0.5, kind)
    assert span(page) == pytest.approx((5, 7), abs=0.011)
    assert extent(page, "#overview .chosen") == [5, 7] == extent(page, f"{lane(1)} .chosen")
    assert self_times(page)["rehash"] == "150 ms"
    assert page.rect("#overview") == before

    page.drag(lane(1), 0.1, 0.3, kind)
    assert span(page) == pytest.approx((1, 3), abs=0.011)
    assert page.texts(".frame") == ["all", "main", "serve"]
    page.drag("#overview", 0.3, 0.8, kind)
    assert span(page) == pytest.approx((1, 8), abs=0.011)
    page.click("#all-time")
    assert self_times(page) == {"serve": "2.0 s", "rehash": "150 ms"}


def test_keys_choose_a_span(page):
    page.show(spiky())
    page.focus("#overview")
    page.press([RIGHT] * 3)
    assert span(page) == (0.2, 0.7)
    page.press([RIGHT, RIGHT, LEFT], holding=SHIFT)
    assert span(page) == (0.2, 0.8) and self_times(page) == {"serve": "120 ms"}
    page.press([END, RIGHT])
    assert span(page) == (9.4, 10) and page.text("#span-note code") == "--from 9.4s --to 10s"
    page.press([HOME, ENTER])
    assert page.texts("#axis .tick")[-1] == "0.55 s" and page.text("code") == "--from 0s --to 0.6s"
    page.press(ESCAPE)
    assert span(page) == (0, 10) and page.fragment() == ""

    for field, text in ("#from", "6.02"), ("#to", "6.1"):
        page.each(field, "e.focus() || e.select()")
        page.press([*text, ENTER])
    assert self_times(page) == {"rehash": "80.0 ms"}


def test_a_click_on_a_burst_shows_it_and_the_command_line_agrees(page):
    page.show(spiky())
    assert page.seen(".offer b") == page.seen(".caption") == ["Burst"]
    page.click(".offer b")
    assert span(page) == pytest.approx((6, 6.15), abs=0.05)
    page.go("from=5.955&to=6.105")
    assert self_times(page) == {"rehash": "105 ms", "serve": "5.0 ms"}
    assert page.seen(".in-span td") == ["101", "server", "73.3%", "rehash (95%)", "102", "waiter",
                                        "0.0%", "waiting in pthread_cond_wait < take (100%)"]
    assert page.text("#span-note").startswith("150 ms, with only 12 samples: shares are rough.")
    for options in page.each("#span-note code", "[e.textContent, e.title]")[0]:
        assert counts(report(*page.sources, "-f", "folded", *options.split())) == {
            "main;rehash": 105_000, "main;serve": 5_000}


def test_a_click_on_a_stall_shows_where_its_thread_waited(page):
    profile = spiky()
    profile.thread("writer", 103)
    profile.play([SERVE, REST] * 40 + [(["main", "commit", "fsync"], 500, "disk_sleep")] +
                 [SERVE, REST] * 150)
    page.show(profile)
    page.click("[data-word=stall] button")
    assert span(page) == (2, 2.5) and page.chosen("threads") == "writer (tid 103)"
    assert self_times(page) == {"fsync": "500 ms"}


def test_samples_that_overlap_show_no_thread_above_one_core(page):
    profile = Profile(seconds=1)
    profile.process()
    profile.thread("idle", 101)
    profile.play([(["main", "pause"], 1000, "sleeping")])
    profile.thread("busy", 102)
    profile.stack(["main"], cpu=SECOND, samples=100)
    for number in range(100):
        profile.sample((10 * number - 7 * (number % 2)) * MS, 10 * MS, cpu=10 * MS)
    page.show(profile, fragment="#to=0.01")
    assert page.text("#timeline-title") == "CPU over time, up to 100%"
    assert page.seen(".in-span td")[:3] == ["102", "busy", "100.0%"]


def test_a_search_marks_when_the_function_ran(page):
    page.show(spiky(), fragment="#search=rehash")
    assert extent(page, "#overview .matched") == [6, 6.15]
    assert extent(page, f"{lane(1)} .matched") == [6, 6.15]
    assert page.rect(f"{lane(2)} .matched")["width"] == 0
    assert page.texts("#axis .tick") == [f"{second} s" for second in range(10)]
    assert extent(page, "#axis .mark") == [6, 6.15]


def test_lanes_show_states_and_what_was_not_sampled(page):
    profile = Profile()
    profile.process()
    profile.thread("writer", 101)
    profile.play([(["main"], 1000, "running"), (["main", "fsync"], 2000, "disk_sleep"),
                  (["main", "poll"], 3000, "sleeping"), (["main"], 1000, "stopped")])
    page.show(profile)
    for part, times in [("cpu", [0, 1]), ("running", [0, 1]), ("disk_sleep", [1, 3]),
                        ("sleeping", [3, 6]), ("stopped", [6, 7]), ("known", [0, 7])]:
        assert extent(page, f"{lane(1)} .{part}") == times
    time, *words = readout(page, lane(1), 0.25)
    assert "22:13:22." in time
    assert words == ["0.0% CPU", "100% in disk sleep", "waiting in fsync < main (100%)"]
    assert readout(page, "#overview", 0.9)[1:] == ["not sampled"]

    page.go("from=8&to=9&search=main")
    assert page.text("#graph") == "There is no sample from 8 s to 9 s."
    assert "nothing was sampled" in page.text("#span-note")
    assert page.text("#matched") == "" and page.seen(".tables td") == []


def test_bytes_follow_a_span_only_if_they_have_times(page):
    def allocating(timed_bytes):
        profile = spiky()
        for name, second in ("early", 1), ("late", 8):
            profile.stack(["main", name], alloc=MIB, samples=0)
            if timed_bytes:
                profile.sample(second * SECOND, 1, wall=0, alloc=MIB, count=0)
        return profile

    page.show(allocating(True), "-m", "alloc", fragment="#from=5")
    assert self_times(page) == {"late": "1.0 MiB"}
    assert "only 1 sampled allocation:" in page.text("#span-note")
    assert page.seen(".in-span td")[:5] == ["102", "waiter", "0.0%", "1.0 MiB", "late (100%)"]
    page.show(allocating(False), "-m", "alloc", fragment="#from=5")
    assert self_times(page) == {"early": "1.0 MiB", "late": "1.0 MiB"}
    assert "has no times" in page.text("#span-note") and not page.seen(".chosen, #from")


def test_a_profile_without_times_says_so(page):
    page.show(shop(), fragment=BURST)
    page.drag("#overview", 0.2, 0.4)
    assert page.text("#span-note").startswith("No span can be chosen")
    assert self_times(page) == {"scan": "6.0 s", "render": "4.0 s"}
    assert page.texts(".lane-name") == ["burner (tid 101)"]
    assert readout(page, lane(1), 0.5)[1:] == ["75% CPU"]
    assert readout(page, lane(2), 0.5)[1:] == ["allocating 12.5 MiB/s"]
    page.show("main 1\n")
    assert page.seen("#span-note") and not page.seen(".track")


def test_a_merge_leaves_out_the_time_between_recordings(page):
    page.show([spiky(), spiky(start=1_700_000_000 + 3 * 3600)], fragment="#search=rehash")
    assert "3 h left out" in page.texts(".caption")
    assert extent(page, "#overview .line.gap", 20) == [10, 10]
    assert extent(page, f"{lane(1)} .matched", 20) == [6, 16.15]
    assert page.text("#timeline-title") == "CPU over time, up to 100%"
    assert "T01:13:25." in readout(page, "#overview", 0.775)[0]

    page.show([shop(), shop(start=1_700_000_600)])
    assert page.texts(".caption") == ["10 min left out"]
    assert page.rect(f"{lane(1)} .cpu")["width"] > 0.99 * page.rect(lane(1))["width"]
    assert float(page.text("#timeline-title").removesuffix("%").split()[-1]) <= 100


def test_a_capture_shows_its_trigger(page):
    profile = spiky()
    profile.trigger("cpu>80%", 6100 * MS, 100)
    page.show(profile)
    assert page.seen(".urgent b") == ["Trigger"] and "Trigger" in page.seen(".caption")
    assert extent(page, "#overview .line.trigger") == [6.1, 6.1]
    assert page.seen("#dump summary") == ["Every thread's stack at the trigger"]
    assert "waiter (102)" in page.text("#dump pre")


def test_a_thousand_threads_get_few_lanes_and_rows(page):
    profile = Profile()
    profile.process()
    for number in range(1000):
        profile.thread(f"worker-{number}", 1000 + number)
        profile.stack(["main", f"job_{number}_"], cpu=10 * MS)
        profile.sample(number * 10 * MS, 10 * MS, cpu=10 * MS)
    page.show(profile, fragment="#from=5&to=6&search=job_777_")
    assert len(page.texts(".lane-name")) == 12
    assert page.seen(".in-span tr:last-child td")[1:3] == ["90 more threads", "90.0%"]
    page.click(".lane-name:first-child")
    assert page.chosen("threads") == "worker-777 (tid 1777)" and not page.texts(frame("main"))

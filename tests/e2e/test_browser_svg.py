"""The SVG flame graph, used in a real browser."""

import itertools

import pytest

from browser import DOWN, ENTER, ESCAPE, RIGHT, TAB, UP, narrow
from profiles import HOSTILE, hostile, shop

pytest_plugins = ["browser_fixtures"]

RARE_AND_DEEP = "main;work 990\nmain;" + ";".join(f"level_{i}" for i in range(150)) + " 10\n"


def box(page, name):
    """The selector for the first rectangle of that name."""
    titles = page.texts("#frames title")
    number = next(i for i, title in enumerate(titles, 1) if title.startswith(f"{name} ("))
    return f"#frames > :nth-child({number}) rect"


def width(page, name):
    return page.rect(box(page, name))["width"] / page.rect(box(page, "all"))["width"]


def search(page, text):
    page.click("#search")
    page.driver.switch_to.alert.send_keys(text)
    page.driver.switch_to.alert.accept()
    return page.text("#matched").removeprefix(f"{text}: ")


def test_hover_zoom_and_search(page):
    page.show(shop(), "--title", "Black Friday", kind="svg")
    assert page.text("#title") == "Black Friday"
    assert width(page, "parse") == pytest.approx(0.6, abs=0.002)

    page.click(box(page, "serve"))
    assert page.text("#details") == "serve (8.0 s, 80.00%)"
    assert width(page, "parse") == pytest.approx(0.75, abs=0.002)
    assert width(page, "cache") == 0
    page.click(box(page, "all"))
    assert width(page, "cache") == pytest.approx(0.2, abs=0.002)

    assert search(page, "render|cache") == "40.0% matched as a pattern"
    assert len(page.texts(".match")) == 3


def test_reversed_and_inverted(page):
    page.show(shop(), kind="svg")
    assert page.rect(box(page, "all"))["y"] > page.rect(box(page, "scan"))["y"]
    page.show(shop(), "--reverse", "--inverted", kind="svg")
    heights = [page.rect(box(page, name))["y"] for name in ("all", "scan", "parse")]
    assert heights == sorted(heights)
    assert "render (4.0 s, 40.00%)" in page.texts("title")


def test_a_search_counts_frames_too_narrow_to_draw(page):
    lines = [f"main;caller_{i};{'lock;lock;spin' if i % 4 else 'lock;park'} 1" for i in range(6300)]
    lines += ["main;Grid::operator() 14000", "main;Grid::operator[] 65000", "main;spin 14700"]
    page.show("\n".join(lines), kind="svg")
    assert len(page.texts("#frames g")) == 5
    assert search(page, "lock") == "6.3% matched, 6.3% too narrow to draw"
    assert search(page, "spin") == "19.4% matched, 4.7% too narrow to draw"
    assert search(page, "main|park") == "100.0% matched as a pattern"
    assert search(page, "caller_6299") == "<0.1% matched, <0.1% too narrow to draw"
    assert search(page, "Grid::operator()") == "14.0% matched"
    assert search(page, "absent") == "no match"


def test_by_keyboard(page):
    page.show(shop(), kind="svg")
    page.press([TAB, TAB, UP, UP])
    assert page.text("#details") == "serve (8.0 s, 80.00%)"
    page.press([ENTER, UP, RIGHT])
    assert page.text("#details") == "render (2.0 s, 20.00%)"
    assert width(page, "parse") == pytest.approx(0.75, abs=0.002)
    page.press([DOWN, DOWN])
    assert page.text("#details") == "main (10.0 s, 100.00%)"
    page.press(ESCAPE)
    assert width(page, "parse") == pytest.approx(0.6, abs=0.002)


def test_no_text_prints_over_another_on_a_narrow_screen(page):
    name = "std::vector<" + "very_long, " * 40 + ">::push_back"
    profile = shop()
    profile.stack(["main", name], cpu=10**10)
    narrow(page.driver, 480)
    page.show(profile, "--title", "The checkout service on the day of the sale " * 2, kind="svg")
    search(page, name)
    page.hover(box(page, name))
    assert page.text("#details").endswith(".. (10.0 s, 50.00%)")
    assert page.text("#matched").endswith("..: 50.0% matched")
    assert page.text("#subtitle").endswith("RSS 240 MiB (+140 MiB)")
    rects = page.rects("#title, #search, #subtitle, #matched, #details, #frames")
    assert len(rects) == 6 and all(0 <= r["left"] < r["right"] <= 480 for r in rects)
    for a, b in itertools.combinations(rects, 2):
        assert (a["right"] <= b["left"] or b["right"] <= a["left"] or
                a["bottom"] <= b["top"] + 1 or b["bottom"] <= a["top"] + 1)


def test_a_rare_deep_stack_leaves_the_rest_on_the_screen(page):
    page.show(RARE_AND_DEEP, kind="svg")
    assert page.rect(box(page, "all"))["bottom"] < 300
    assert width(page, "level_149") == 0
    page.click(box(page, "level_3"), times=2)
    assert [width(page, name) for name in ("level_149", "work")] == [1, 0]
    assert len(page.texts(".ancestor:not(.hidden)")) == 5  # all, main and three levels
    page.press(ESCAPE)
    page.click("#deeper")
    assert width(page, "level_149") == pytest.approx(0.01, abs=0.002)


def test_hostile_names_stay_text(page):
    profile = hostile()
    profile.stack(["too narrow", *(f"{name}!" for name in HOSTILE)], cpu=1)
    page.show(profile, "--title", HOSTILE[0], kind="svg")
    assert {HOSTILE[1], HOSTILE[2]} <= set(page.texts("#frames text"))
    assert search(page, f"{HOSTILE[0]}!").startswith("<0.1% matched")
    assert len(page.texts("script")) == 1 and not page.texts("i")

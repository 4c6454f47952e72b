"""The SVG and the HTML report, used in a real browser."""

import re

import pytest

from browser import chromium, prefer
from profiles import HOSTILE, folded_stacks, hostile, report, shop

CSS = "css selector"
ENTER, ESCAPE, UP, RIGHT = "\ue007", "\ue00c", "\ue013", "\ue014"


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


@pytest.fixture
def show(driver, tmp_path):
    """Open a report. It must cause no error and load nothing."""
    def open_report(profile, name, *options):
        source = profile.save(tmp_path / "p") if hasattr(profile, "save") else profile
        report(source, "-o", tmp_path / name, *options)
        driver.get((tmp_path / name).as_uri())

    yield open_report
    assert driver.get_log("browser") == []
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []


def find(driver, selector):
    return driver.find_element(CSS, selector)


def texts(driver, selector):
    return driver.execute_script(
        "return Array.from(document.querySelectorAll(arguments[0]), e => e.textContent)", selector)


def svg_box(driver, name):
    return driver.find_element("xpath", f"//*[@data-box][starts-with(*[1], '{name} (')]/*[2]")


def frame(driver, name):
    return find(driver, f".frame[aria-label='{name}']")


def choose(driver, select, text):
    driver.find_element("xpath", f"//select[@id='{select}']/option[.='{text}']").click()


def press(driver, *keys):
    for key in keys:
        driver.switch_to.active_element.send_keys(key)


def test_html_colours_a_kernel_frame_apart(driver, show, tmp_path):
    (tmp_path / "in.folded").write_text("read;vfs_read_[k] 1\n")
    show(tmp_path / "in.folded", "a.html")
    for name, in_kernel in ("read", False), ("vfs_read", True):
        colour = frame(driver, name).value_of_css_property("background-color")
        red, _, blue = map(int, re.findall(r"\d+", colour)[:3])
        assert (blue > red) == in_kernel


def test_svg_hover_zoom_and_search(driver, show):
    show(shop(), "a.svg", "--title", "Black Friday")
    assert texts(driver, "#title") == ["Black Friday"]
    whole = svg_box(driver, "all").rect["width"]
    assert svg_box(driver, "parse").rect["width"] == pytest.approx(0.6 * whole, abs=2)

    svg_box(driver, "serve").click()
    assert texts(driver, "#details") == ["serve (8.0 s, 80.00%)"]
    assert svg_box(driver, "parse").rect["width"] == pytest.approx(0.75 * whole, abs=2)
    assert not svg_box(driver, "cache").is_displayed()
    svg_box(driver, "all").click()
    assert svg_box(driver, "cache").is_displayed()

    find(driver, "#search").click()
    driver.switch_to.alert.send_keys("render|cache")
    driver.switch_to.alert.accept()
    assert texts(driver, "#matched") == ["render|cache: 40.0% matched"]
    assert len(texts(driver, ".match")) == 3


def test_svg_reversed_and_inverted(driver, show):
    show(shop(), "a.svg")
    assert svg_box(driver, "all").rect["y"] > svg_box(driver, "scan").rect["y"]
    show(shop(), "b.svg", "--reverse", "--inverted")
    heights = [svg_box(driver, name).rect["y"] for name in ("all", "scan", "parse")]
    assert heights == sorted(heights)
    assert "render (4.0 s, 40.00%)" in texts(driver, "title")


def test_html_weights_threads_table_and_timeline(driver, show):
    show(shop(), "a.html")
    assert "net +14 MiB/s" in find(driver, "header").text
    assert texts(driver, "#functions td button")[:2] == ["scan", "render"]
    assert texts(driver, "#timeline td:first-child") == ["burner (tid 101)"]
    assert texts(driver, "#timeline .cpu title")[0] == "75.0% at 0"
    assert texts(driver, "#timeline .alloc title")[0] == "12.5 MiB/s at 0"
    find(driver, "th[data-key=total] button").send_keys(ENTER)
    assert texts(driver, "#functions td button")[:2] == ["main", "serve"]

    choose(driver, "measure", "allocated bytes")
    frame(driver, "cache").click()
    assert texts(driver, "#details") == ["cache in app: 300 MiB, 75.0%"]
    choose(driver, "measure", "wall time")
    choose(driver, "threads", "waiter (tid 103)")
    assert texts(driver, ".frame") == [
        "all", "main", "take", "___pthread_cond_wait", "__futex_wait"]


def test_html_by_keyboard(driver, show):
    show(shop(), "a.html")
    press(driver, "/", "REND")
    assert texts(driver, "#matched") == ["40.0% matched"]
    assert texts(driver, ".match") == ["render"] * 2
    press(driver, ESCAPE, UP, UP, ENTER)
    assert frame(driver, "serve").rect["width"] == frame(driver, "all").rect["width"]
    assert "cache" not in texts(driver, ".frame") and not texts(driver, ".match")
    press(driver, UP, RIGHT, "c")
    assert texts(driver, "#graph-title") == ["Callers of render, by CPU time"]
    assert texts(driver, ".frame") == ["all", "render", "cache", "serve", "main", "main"]


def test_html_follows_light_and_dark(driver, show):
    colours = []
    for scheme in ("dark", "light"):
        prefer(driver, scheme)
        show(shop(), f"{scheme}.html")
        colours.append(find(driver, "body").value_of_css_property("background-color"))
    assert colours == ["rgba(22, 25, 29, 1)", "rgba(255, 255, 255, 1)"]


@pytest.mark.parametrize("name, selector, scripts", [
    ("a.html", "#functions td button", 2), ("a.svg", "#frames text", 1)])
def test_hostile_names_stay_text(driver, show, name, selector, scripts):
    show(hostile(), name, "--title", HOSTILE[0])
    assert HOSTILE[2] in texts(driver, selector) and HOSTILE[1] in texts(driver, selector)
    assert len(texts(driver, "script")) == scripts and not texts(driver, "i")


def test_html_draws_only_what_can_be_seen_of_50000_stacks(driver, show, tmp_path):
    (tmp_path / "big").write_text(folded_stacks(50_000))
    show(tmp_path / "big", "a.html")
    assert "in 50,000 stacks" in find(driver, "header").text
    assert 100 < len(texts(driver, "body *")) < 10_000
    press(driver, "/", "_0_")
    assert texts(driver, "#matched") == ["100.0% matched"]

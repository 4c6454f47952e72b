"""The HTML report's graph, tables and links, used in a real browser."""

import re
from urllib.parse import quote

import pytest

from browser import ENTER, ESCAPE, RIGHT, UP, frame, narrow, prefer
from harness import run
from incidents import locks
from profiles import HOSTILE, SECOND, Profile, folded_stacks, hostile, message, shop, spiky

pytest_plugins = ["browser_fixtures"]

FUNCTIONS = "#functions td button"
LONG_NAME = "std::map<" + "std::basic_string<char>, " * 60 + "int>::find"


def zoomed(page):
    """The innermost frame that was zoomed to."""
    return page.text(".frame[tabindex='0']")


def test_a_kernel_frame_has_its_own_colour(page):
    page.show("read;vfs_read_[k] 1\n")
    for name, in_kernel in ("read", False), ("vfs_read", True):
        (colour,) = page.each(frame(name), "getComputedStyle(e).backgroundColor")
        red, _, blue = map(int, re.findall(r"\d+", colour)[:3])
        assert (blue > red) == in_kernel


def test_weights_threads_and_tables(page):
    page.show(shop())
    assert any("net +14 MiB/s" in text for text in page.seen("header p"))
    assert page.texts(FUNCTIONS)[:2] == ["scan", "render"]
    assert page.seen(".threads td:last-child")[:2] == ["scan (75%)", "render (100%)"]
    page.focus("th[data-key=total] button")
    page.press(ENTER)
    assert page.texts(FUNCTIONS)[:2] == ["main", "serve"]

    page.choose("measure", "allocated bytes")
    assert page.seen(".threads th:last-child") == ["ALLOCATES MOSTLY IN"]
    assert page.seen(".threads td:nth-child(2)")[:2] == ["leaker", "burner"]
    page.click(frame("cache"))
    assert page.text("#details") == "cache in app: 300 MiB, 75.0%"
    page.choose("measure", "wall time")
    page.choose("threads", "waiter (tid 103)")
    assert page.texts(".frame") == ["all", "main", "take", "___pthread_cond_wait", "__futex_wait"]


def test_by_keyboard(page):
    page.show(shop())
    page.press("/REND")
    assert page.text("#matched") == "40.0% matched"
    assert page.texts(".match") == ["render"] * 2
    page.press([ESCAPE, UP, UP, ENTER])
    assert page.rect(frame("serve"))["width"] == page.rect(frame("all"))["width"]
    assert "cache" not in page.texts(".frame") and not page.texts(".match")
    page.press([UP, RIGHT, "c"])
    assert page.text("#graph-title") == "Callers of render, by CPU time"
    assert page.texts(".frame") == ["all", "render", "cache", "serve", "main", "main"]


def test_a_search_is_plain_text_before_it_is_a_pattern(page):
    page.show("Grid::operator() 14\nGrid::operator[] 60\nGrid::operator* 5\nGrid::open 21\n")
    for text, result in [("Grid::operator()", "14.0% matched"), ("operator*", "5.0% matched"),
                         ("operator()|open", "35.0% matched as a pattern"),
                         ("grid::.*[]", "60.0% matched as a pattern"), ("open()", "no match"),
                         ("open(", "no match")]:
        page.go(f"search={quote(text)}")
        assert page.text("#matched") == result, text


def test_the_zoom_outlasts_other_choices(page):
    page.show(shop())
    page.click(frame("serve"))
    page.click("#inverted")
    assert zoomed(page) == "serve"
    assert page.rect(frame("all"))["y"] < page.rect(frame("serve"))["y"]
    page.click("#by-thread")
    assert zoomed(page) == "serve" and "burner (tid 101)" in page.texts(".ancestor")
    page.choose("measure", "allocated bytes")
    page.click("#by-thread")
    assert zoomed(page) == "serve"
    page.choose("threads", "leaker (tid 102)")
    assert zoomed(page) == "main"


def test_an_empty_graph_says_why(page):
    page.show(shop(), fragment="#callers=scan")
    page.choose("threads", "leaker (tid 102)")
    assert page.text("#graph").startswith("scan has none of the CPU time of leaker (tid 102).")
    page.click("#graph button")
    assert page.texts(".frame") == ["all", "main", "cache", "render"]
    page.choose("threads", "waiter (tid 103)")
    assert page.text("#graph").startswith("No sample of waiter (tid 103) has any CPU time.")
    page.click("#graph button")
    assert page.chosen("measure") == "wall time" and "take" in page.texts(".frame")


def test_a_frame_names_its_own_binary(page):
    programs = []
    for pid, name in enumerate(["client", "server"], 1):
        programs.append(Profile())
        programs[-1].modules = [message(f"/opt/{name}", f"0{pid}")]
        programs[-1].process(name, pid)
        programs[-1].thread(name, pid)
        programs[-1].stack(["main"], cpu=pid * SECOND)
    page.show(programs)
    assert page.texts("#functions td:last-child") == ["client, server"]
    for number, details in (4, "client: 1.0 s, 33.3%"), (5, "server: 2.0 s, 66.7%"):
        page.hover(f".frame:nth-child({number})")
        assert page.text("#details") == f"main in {details}"
    page.choose("threads", "server (pid 2)")
    assert page.texts("#functions td:last-child") == ["server"]


def test_a_click_reaches_a_long_name_at_the_foot_of_the_window(page):
    page.show(f"{'outer;' * 60}{LONG_NAME}{';inner' * 60} 1\n{'outer;' * 60}other 1\n")
    page.run("scrollBy(0, arguments[0] - innerHeight + 32)", page.rect(frame(LONG_NAME))["bottom"])
    before = page.rect(frame(LONG_NAME))
    page.point((before["x"] + 50, before["y"] + 8), "pointerDown", "pointerUp")
    assert zoomed(page) == page.text("#full-name") == LONG_NAME
    assert page.text("#details :last-child") == ": 1 sample, 50.0%"
    assert page.rect("#details :last-child")["right"] <= page.rect("body")["right"]


def test_a_double_click_zooms_to_the_frame_under_it(page):
    others = "".join(f"_start;main;leaf_{number} 3\n" for number in range(30))
    page.show(f"{others}_start;main;tower{';up' * 60} 10\n")
    for name in "tower", "main", "leaf_7":
        before = page.reveal(frame(name))
        page.click(frame(name), times=2)
        assert zoomed(page) == name
        assert page.rect(frame(name))["y"] == pytest.approx(before["y"], abs=1)


def test_a_rare_deep_stack_leaves_the_rest_on_the_screen(page):
    page.show("main;work 990\nmain;" + ";".join(f"level_{i}" for i in range(150)) + " 10\n")
    assert page.rect(frame("all"))["bottom"] < 500
    assert page.seen("#deeper") == [f"Show {152 - len(page.texts('.frame')) + 1} deeper rows"]
    page.click("#deeper")
    assert len(page.texts(".frame")) == 153
    page.press(ESCAPE)
    page.click(frame("level_3"), times=2)
    assert zoomed(page) == "level_3" and "level_149" in page.texts(".frame")


def test_a_deadlock_opens_on_where_its_threads_wait(page, start, tmp_path):
    run("-p", locks(start, "pair"), "-d", "0.2s", "-o", tmp_path / "a.html", status=None)
    page.driver.get((tmp_path / "a.html").as_uri())
    assert page.seen(".urgent b") == ["Deadlock"]
    assert page.chosen("measure") == "wall time"
    assert any("pthread_mutex_lock" in name for name in page.texts(".frame"))
    assert "-m wall" not in "".join(page.seen("p"))
    page.click("#dump summary")
    assert "pthread_mutex_lock" in page.seen("#dump pre")[0]


def test_back_forward_and_reload_keep_controls_and_figures_together(page):
    def shown():
        return page.chosen("threads"), page.texts(FUNCTIONS)[0], page.text("#matched")

    page.show(shop())
    steps = [shown()]
    page.choose("threads", "leaker (tid 102)")
    steps.append(shown())
    page.press("/cac.*e$")
    steps.append(shown())
    assert steps == [("All", "scan", ""), ("leaker (tid 102)", "render", ""),
                     ("leaker (tid 102)", "cache", "100.0% matched as a pattern")]
    for direction, step in ("back", 1), ("back", 0), ("forward", 1), ("forward", 2):
        page.travel(direction)
        assert shown() == steps[step]
    page.driver.refresh()
    assert shown() == steps[2]
    page.driver.get("about:blank")
    page.driver.back()
    assert shown() == steps[2]


def test_a_link_holds_the_whole_view(page):
    def everything():
        return (page.seen("p, td, h2, .frame, .match, .tick, output"),
                page.each("select, input, html", "[e.value, e.checked, e.className]"))

    page.show(spiky())
    plain = everything()
    page.choose("measure", "wall time")
    page.choose("threads", "server (tid 101)")
    page.choose("view", "Callers")
    page.drag("#overview", 0.5, 0.7)
    for control in "#magnify", "#by-thread", "#inverted", "#theme", "[data-key=name]":
        page.click(control)
    page.click(frame("rest"))
    page.press("/re")
    page.hover("h1")
    chosen = everything()
    page.follow_link(page.fragment())
    assert everything() == chosen != plain


def test_a_hostile_link_changes_nothing(page):
    page.show(spiky())
    plain = page.seen("p, td, h2, .frame")
    for value in "__proto__", "constructor", "-1", "1e999", "NaN", "%", "<img src=x>", "9" * 400:
        page.go("&".join(f"{name}={value}" for name in (
            "weight thread process from to axis-from axis-to callers zoom sort theme reverse "
            "inverted by-thread deep __proto__").split()))
        assert page.seen("p, td, h2, .frame") == plain, value
    page.go("weight=leak&from=7&to=6")
    assert page.seen("p, td, h2, .frame") == plain


def test_a_pattern_from_a_link_cannot_hang_the_page(page):
    page.show("a" * 100 + " 1\nab 3\n", fragment="#search=" + quote("^(a+)+b"))
    assert page.text("#matched") == "Enter runs this pattern"
    page.follow_link("#search=" + quote("^a.*.*b"))
    page.press(["/", ENTER])
    assert page.text("#matched") == "75.0% matched as a pattern"
    page.driver.refresh()
    assert page.text("#matched") == "75.0% matched as a pattern"


def test_light_and_dark(page):
    colours = []
    for scheme in ("dark", "light"):
        prefer(page.driver, scheme)
        page.show(shop())
        colours += page.each("body", "getComputedStyle(e).backgroundColor")
    assert colours == ["rgb(22, 25, 29)", "rgb(255, 255, 255)"]


@pytest.mark.parametrize("width", [390, 800])
def test_nothing_juts_out_of_a_narrow_screen(page, width):
    profile = spiky()
    profile.thread("a_thread_with_a_very_long_name" * 3, 103)
    profile.play([(["main", LONG_NAME], 1000, "running")])
    narrow(page.driver, width)
    page.show(profile, fragment=f"#from=0.5&to=7&callers={quote(LONG_NAME)}&search=main")
    assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]
    assert page.rect("#overview")["width"] > 0.9 * width


def test_hostile_names_stay_text(page):
    profile = hostile()
    for stack in range(len(HOSTILE)):
        profile.sample(0, SECOND, cpu=SECOND, stack=stack)
    profile.trigger(HOSTILE[0], SECOND, 1)
    page.show(profile, "--title", HOSTILE[0], fragment=f"#to=0.5&search={quote(HOSTILE[2])}")
    page.hover("#overview", 0.01)
    assert page.texts(FUNCTIONS) == [HOSTILE[2]]
    assert HOSTILE[0] in page.text("#dump pre") and HOSTILE[0] in page.text("#readout")
    assert HOSTILE[1] in page.seen(".in-span td")
    assert len(page.texts("script")) == 2 and not page.texts("i")


def test_only_what_can_be_seen_of_50000_stacks_is_drawn(page):
    page.show(folded_stacks(50_000))
    assert "in 50,000 stacks" in page.text("header")
    assert 100 < len(page.texts("body *")) < 10_000
    page.focus("#search")
    page.press("_0_")
    assert page.text("#matched") == "100.0% matched"

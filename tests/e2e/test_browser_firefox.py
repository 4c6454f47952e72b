"""Those of the browser tests that lean on events, history and layout, once more in Firefox."""

import functools

import test_browser as html
import test_browser_svg as svg
import test_browser_time as time
from browser import Page
from firefox import firefox

TESTS = [html.test_back_forward_and_reload_keep_controls_and_figures_together,
         html.test_a_double_click_zooms_to_the_frame_under_it,
         functools.partial(time.test_a_drag_chooses_a_span, kind="mouse"),
         time.test_a_search_marks_when_the_function_ran, svg.test_by_keyboard]


def test_in_firefox(tmp_path):
    """As one test, so that the browser starts once however many workers there are."""
    with firefox() as driver:
        page = Page(driver, tmp_path)
        for test in TESTS:
            test(page)

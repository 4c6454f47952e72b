"""Headless Chromium, and a page on the local disk as a user sees and handles it."""

import contextlib
import os
import shutil
import tempfile

import pytest

from harness import need, wait_until
from profiles import report

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,1100"]
ENTER, ESCAPE, TAB, SHIFT, HOME, END = "\ue007", "\ue00c", "\ue004", "\ue008", "\ue011", "\ue010"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"


@contextlib.contextmanager
def chromium():
    need("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        # Chromium does not start as root with its sandbox.
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in [*FLAGS, *as_root, f"--user-data-dir={directory}"]:
            options.add_argument(flag)
        service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
        with webdriver.Chrome(service=service, options=options) as driver:
            yield driver


def prefer(driver, scheme):
    """Make the system's colour scheme "light" or "dark"."""
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                           {"features": [{"name": "prefers-color-scheme", "value": scheme}]})


def narrow(driver, width):
    """Make the screen that many pixels wide, or as it was for 0."""
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                           {"width": width, "height": 0, "deviceScaleFactor": 0, "mobile": False})


def frame(name):
    """The selector for a box of the HTML report's graph."""
    return f".frame[aria-label='{name}']"


class Page:
    """Real input events and what is on the screen, in Chromium or in Firefox."""

    def __init__(self, driver, directory):
        self.driver, self.directory, self.count = driver, directory, 0

    def show(self, sources, *options, kind="html", fragment=""):
        """Open the report on a Profile or the text of a folded file, or on a list of them."""
        self.count += 1
        paths = []
        for source in sources if isinstance(sources, list) else [sources]:
            paths.append(self.directory / f"{self.count}-{len(paths)}")
            if isinstance(source, str):
                paths[-1].write_text(source)
            else:
                source.save(paths[-1])
        self.sources, self.path = paths, self.directory / f"{self.count}.{kind}"
        report(*paths, "-o", self.path, *options)
        self.driver.get(self.path.as_uri() + fragment)

    def follow_link(self, fragment):
        """Load the page anew, as someone does who was sent the link."""
        self.driver.get("about:blank")
        self.driver.get(self.path.as_uri() + fragment)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def each(self, selector, expression):
        """The value of a JavaScript expression for each element `e`."""
        return self.run("return Array.from(document.querySelectorAll(arguments[0]), "
                        f"e => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def seen(self, selector):
        """The texts of those that are not hidden."""
        return [text for text in self.each(
            selector, "e.checkVisibility({visibilityProperty: true}) ? e.textContent : null")
            if text is not None]

    def rects(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def rect(self, selector):
        (rect,) = self.rects(selector)
        return rect

    def reveal(self, selector):
        self.each(selector, "e.scrollIntoView({block: 'nearest'})")
        return self.rect(selector)

    def point(self, *steps, kind="mouse"):
        """Each step is a place on the screen, "pointerDown" or "pointerUp"."""
        actions = [{"type": step, "button": 0} if isinstance(step, str) else
                   {"type": "pointerMove", "x": round(step[0]), "y": round(step[1]), "duration": 0}
                   for step in steps]
        self.driver.execute("actions", {"actions": [
            {"type": "pointer", "id": kind, "parameters": {"pointerType": kind},
             "actions": actions}]})

    def hover(self, selector, part=0.5):
        rect = self.reveal(selector)
        self.point((rect["x"] + part * rect["width"], rect["y"] + rect["height"] / 2))

    def click(self, selector, times=1):
        self.hover(selector)
        self.point(*["pointerDown", "pointerUp"] * times)

    def drag(self, selector, start, end, kind="mouse"):
        """From one part of the element's width to another."""
        rect = self.reveal(selector)
        first, middle, last = ((rect["x"] + part * rect["width"], rect["y"] + rect["height"] / 2)
                               for part in (start, (start + end) / 2, end))
        self.point(first, "pointerDown", middle, last, "pointerUp", kind=kind)

    def press(self, keys, holding=""):
        events = [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        if holding:
            events = [("keyDown", holding), *events, ("keyUp", holding)]
        self.driver.execute("actions", {"actions": [{"type": "key", "id": "keys", "actions": [
            {"type": kind, "value": key} for kind, key in events]}]})

    def focus(self, selector):
        self.each(selector, "e.focus()")

    def choose(self, select, text):
        self.run("""const [id, text] = arguments, select = document.getElementById(id);
                    Array.from(select.options).find(o => o.text === text).selected = true;
                    select.dispatchEvent(new Event('change'))""", select, text)

    def chosen(self, select):
        return self.text(f"#{select} :checked")

    def fragment(self):
        return self.run("return location.hash")

    def arrive(self, leave):
        self.run("delete document.body.dataset.arrived; addEventListener('popstate', "
                 "() => { document.body.dataset.arrived = 1; }, {once: true})")
        leave()
        wait_until(lambda: self.texts("body[data-arrived] h1"), "the browser to get there")

    def travel(self, direction):
        """Go "back" or "forward" within the page."""
        self.arrive(getattr(self.driver, direction))

    def go(self, fragment):
        """Edit the URL. The fragment must differ from the present one."""
        self.arrive(lambda: self.run("location.hash = arguments[0]", fragment))

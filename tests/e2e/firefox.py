"""Headless Firefox. Debian has no geckodriver, so this speaks the browser's own Marionette."""

import base64
import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import need, wait_until

TIMEOUT_SECONDS = 120
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
               "network.captive-portal-service.enabled": False,
               "network.connectivity-service.enabled": False, "general.smoothScroll": False}


class Marionette:
    """The few methods of Selenium's driver that browser.Page calls."""

    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.call("WebDriver:NewSession")

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox closed the connection"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        request = json.dumps([0, 0, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(request), request))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, f"{command}: {error['message']}"
        return result.get("value")

    def execute(self, command, parameters):
        return self.call({"actions": "WebDriver:PerformActions"}[command], **parameters)

    def execute_script(self, script, *arguments):
        return self.call("WebDriver:ExecuteScript", script=script, args=arguments)

    def get(self, url):
        self.call("WebDriver:Navigate", url=url)

    def back(self):
        self.call("WebDriver:Back")

    def forward(self):
        self.call("WebDriver:Forward")

    def refresh(self):
        self.call("WebDriver:Refresh")

    def set_window_size(self, width, height):
        self.call("WebDriver:SetWindowRect", width=width, height=height)

    def get_screenshot_as_png(self):
        return base64.b64decode(self.call("WebDriver:TakeScreenshot", full=False))


@contextlib.contextmanager
def firefox():
    need("firefox-esr")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        Path(directory, "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        port = Path(directory, "MarionetteActivePort")
        browser = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", directory],
            env={**os.environ, "HOME": directory}, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL, start_new_session=True)
        try:
            wait_until(lambda: port.exists() and port.read_text(), "Firefox to listen")
            address = ("127.0.0.1", int(port.read_text()))
            with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
                with connection.makefile("rwb") as stream:
                    driver = Marionette(stream)
                    driver.set_window_size(1280, 1100)
                    yield driver
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()

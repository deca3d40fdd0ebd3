"""Headless Firefox, through its own Marionette protocol. Playwright drives only its own builds, not Firefox ESR."""

import base64
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

from experiment.page import HEIGHT, SPY, WIDTH, program

_KEYS = {"Space": " ", "Enter": "\ue006", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}
_PREFERENCES = {
    "marionette.port": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "full-screen-api.transition-duration.enter": "0 0",
    "full-screen-api.transition-duration.leave": "0 0",
    # It looks up no name, so it can reach only the address that a test gives it.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


def until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return value


class Page:
    """The few methods of Playwright's page that a `Participant` uses."""

    def __init__(self, stream):
        self.stream, self.keyboard = stream, self
        self._read()
        self._send("NewSession")

    def _read(self):
        size = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(size)))

    def _send(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._read()
        assert error is None, error
        return result.get("value")

    def _find(self, selector):
        return next(iter(self._send("FindElement", using="css selector", value=selector).values()))

    def evaluate(self, function):
        return self._send("ExecuteScript", script=f"return ({function})()", args=[])

    def wait_for_function(self, function):
        until(lambda: self.evaluate(f"() => Boolean(({function})())"))

    def goto(self, url):
        self._send("Navigate", url="about:blank")
        self._send("Navigate", url=url)
        self.evaluate(f"() => {{ {SPY} }}")

    def click(self, selector):
        self._send("ElementClick", id=self._find(selector))

    def fill(self, selector, text):
        self._send("ElementSendKeys", id=self._find(selector), text=text)

    def press(self, key):
        strokes = [{"type": stroke, "value": _KEYS[key]} for stroke in ("keyDown", "keyUp")]
        self._send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._send("TakeScreenshot", full=False)))


@contextmanager
def firefox(profile):
    line = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote", "--profile", profile]
    profile.mkdir()
    settings = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items()]
    (profile / "user.js").write_text("\n".join(settings), encoding="utf-8")
    environment = os.environ | {"HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    environment |= {"MOZ_HEADLESS_WIDTH": str(WIDTH), "MOZ_HEADLESS_HEIGHT": str(HEIGHT)}
    with subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            note = profile / "MarionetteActivePort"
            port = int(until(lambda: note.exists() and note.read_text(encoding="utf-8")))
            with socket.create_connection(("127.0.0.1", port), 120) as connection, connection.makefile("rwb") as stream:
                yield Page(stream)
        finally:
            process.kill()

"""A real Firefox, headless, driven through geckodriver's WebDriver API."""

import base64
import json
import os
import signal
from contextlib import ExitStack, closing, suppress

import urllib3
import websocket

from daemon.downloads import installed
from daemon.sandbox.network import Network
from daemon.sandbox.process import Process, answers
from tests.support.waiting import eventually

_TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
_IN_VIEW = """const box = document.querySelector(arguments[0])?.getBoundingClientRect();
    return box?.width > 0 && box.top >= 0 && box.bottom <= innerHeight"""
ENTER, ESCAPE, TAB = "\ue007", "\ue00c", "\ue004"


class Browser:
    def __init__(self, folder, *, dark=False):
        self._folder, self._dark = folder, dark

    def __enter__(self):
        # Firefox's package does not name the libraries that it loads, even when headless.
        libraries = ("gtk3", "alsa-lib", "dbus")
        driver = installed("geckodriver", "geckodriver=0.37.1", "firefox=157.0", *libraries)
        prefix = driver.parents[1]
        with ExitStack() as stack:
            network = Network()
            stack.callback(network.close)
            port = network.free_port()
            command = [driver, f"--port={port}", f"--websocket-port={network.free_port()}"]
            env = {
                "HOME": str(self._folder),
                "TMPDIR": str(self._folder),
                "LD_LIBRARY_PATH": str(prefix / "lib"),
                "FONTCONFIG_PATH": str(prefix / "etc" / "fonts"),
            }
            process = Process(command, self._folder / "geckodriver.log", env)
            stack.callback(_end_with_children, process)
            self._url = f"http://127.0.0.1:{port}"
            process.wait_until(lambda: answers(f"{self._url}/status"))
            options = {
                "binary": str(prefix / "bin" / "FirefoxApp" / "firefox"),
                "args": ["-headless"],
                "prefs": {"ui.systemUsesDarkTheme": int(self._dark)},
            }
            # Firefox's own errands go to a port where nothing listens. Loopback is not proxied.
            nowhere = f"127.0.0.1:{network.free_port()}"
            proxy = {"proxyType": "manual", "httpProxy": nowhere, "sslProxy": nowhere}
            wanted = {"moz:firefoxOptions": options, "proxy": proxy, "acceptInsecureCerts": True}
            session = self._post(
                "session", capabilities={"alwaysMatch": wanted | {"webSocketUrl": True}}
            )
            self._socket_url = session["capabilities"]["webSocketUrl"]
            self._url += f"/session/{session['sessionId']}"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def open(self, url):
        self._post("url", url=url)

    def reload(self):
        self._post("refresh")

    def run(self, script, *arguments):
        return self._post("execute/sync", script=script, args=arguments)

    def texts(self, selector):
        return self.run(_TEXTS, selector)

    def shows(self, selector):
        """Whether it can be seen without scrolling."""
        return self.run(_IN_VIEW, selector)

    def centre(self, selector):
        self.run("document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", selector)

    def has_focus(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def wait_for(self, selector, text=""):
        __tracebackhide__ = True

        def shown():
            found = self.texts(selector)
            assert any(text in each for each in found), (selector, text, found, self.texts("body"))

        eventually(shown)

    def click(self, selector):
        eventually(lambda: self._post(f"element/{self._find(selector)}/click") is None)

    def type(self, selector, text):
        element = self._find(selector)
        self._post(f"element/{element}/clear")
        self._post(f"element/{element}/value", text=text)

    def press(self, keys):
        """On whatever has the focus."""
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self._post("actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def tab_to(self, selector):
        self.wait_for(selector)
        for _ in range(30):
            if self.has_focus(selector):
                return
            self.press(TAB)
        raise AssertionError(f"the Tab key does not reach {selector}")

    def resize(self, width, height):
        """The page, and not its window, which cannot be as narrow as a phone."""
        size = {
            "context": self._ask("GET", "window"),
            "viewport": {"width": width, "height": height},
        }
        command = {"id": 1, "method": "browsingContext.setViewport", "params": size}
        options = {"suppress_origin": True, "http_no_proxy": ["*"]}
        with closing(websocket.create_connection(self._socket_url, 120, **options)) as socket:
            socket.send(json.dumps(command))
            reply = json.loads(socket.recv())
        assert reply["type"] == "success", reply
        eventually(lambda: self.run("return [innerWidth, innerHeight]") == [width, height])

    def screenshot(self, path, width, height):
        self.resize(width, height)
        path.write_bytes(base64.b64decode(self._ask("GET", "screenshot")))

    def _find(self, selector):
        (element,) = self._post("element", using="css selector", value=selector).values()
        return element

    def _post(self, path, **body):
        return self._ask("POST", path, body)

    def _ask(self, method, path, body=None):
        reply = urllib3.request(
            method, f"{self._url}/{path}", json=body, timeout=120, retries=False
        )
        assert reply.status == 200, reply.json()["value"]["message"]
        return reply.json()["value"]


def _end_with_children(process):
    """The driver leads a process group of its own, which has the browser in it."""
    with suppress(ProcessLookupError):
        os.killpg(process.child.pid, signal.SIGKILL)
    process.child.wait()

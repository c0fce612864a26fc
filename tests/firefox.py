"""Drives Firefox over WebDriver BiDi, which it speaks itself, with no driver. It is told to reach only loopback."""

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess

import websocket
from selenium.webdriver.support.wait import WebDriverWait

_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    # Whatever is not for loopback goes to a proxy there, which refuses it.
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
}


def until(test):
    return WebDriverWait(None, 120, 0.05).until(lambda _: test())


class Firefox:
    def __init__(self, connection):
        self._connection = connection
        self._ids = itertools.count()
        self.faults = []
        """Script errors and breaches of the content security policy."""
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.getTree")["contexts"][0]["context"]
        self._call("browsingContext.setViewport", context=self._context, viewport={"width": 1360, "height": 860})

    def _call(self, method, **params):
        self._connection.send(json.dumps({"id": (own := next(self._ids)), "method": method, "params": params}))
        while (message := json.loads(self._connection.recv())).get("id") != own:
            if message["params"]["level"] == "error":
                self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _evaluate(self, expression):
        target = {"context": self._context}
        return self._call("script.evaluate", expression=expression, target=target, awaitPromise=False)["result"]

    def _act(self, kind, actions):
        sources = [{"type": kind, "id": kind, "actions": actions}]
        self._call("input.performActions", context=self._context, actions=sources)
        self._settle()

    def _settle(self):
        until(lambda: self.texts('body[aria-busy="false"] h1'))

    def _over(self, selector):
        until(lambda: self.texts(selector))
        found = f"document.querySelector({json.dumps(selector)})"
        element = self._evaluate(f"{found}.scrollIntoView({{block: 'center'}}), {found}")
        origin = {"type": "element", "element": {"sharedId": element["sharedId"]}}
        return {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}

    def open(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")
        self._settle()

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})].filter((each) => !each.closest('[hidden]'))"
        return [each["value"] for each in self._evaluate(f"{found}.map((each) => each.textContent)")["value"]]

    def drag(self, start, end):
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", [self._over(start), down, self._over(end), up])

    def click(self, selector):
        self.drag(selector, selector)

    def type(self, text):
        self._act("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])


@contextlib.contextmanager
def firefox(profile):
    """Gives a Firefox that keeps its files, and its downloads, in the folder `profile`."""
    with contextlib.ExitStack() as stack:
        (refuser := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))
        ports = dict.fromkeys(("network.proxy.http_port", "network.proxy.ssl_port"), refuser.getsockname()[1])
        preferences = _PREFERENCES | ports | {"browser.download.folderList": 2, "browser.download.dir": str(profile)}
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
        (profile / "user.js").write_text("".join(lines))
        program = shutil.which("firefox-esr") or "firefox"
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}))
        stack.callback(process.terminate)
        announcement = profile / "WebDriverBiDiServer.json"
        port = json.loads(until(lambda: announcement.exists() and announcement.read_text()))["ws_port"]
        connection = websocket.create_connection(f"ws://127.0.0.1:{port}/session", 120, suppress_origin=True)
        stack.callback(connection.close)
        yield Firefox(connection)

"""Drives the console in Chromium. The browser is told to reach nothing but loopback."""

import json
import os
import re
import shutil
from urllib.parse import urlencode

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

START = 1_700_000_400
MARKUP = '<script>document.title = "run"</script><img src=x onerror="document.title = `run`">'

_FLAGS = (
    "--headless --disable-gpu --disable-dev-shm-usage --disable-background-networking "
    "--disable-component-update --disable-sync --no-first-run --no-proxy-server --hide-scrollbars"
)

_RECORD_REQUESTS = """
const plainFetch = fetch;
window.sent = [];
window.fetch = (url, options) => (sent.push(url.replace("api/", "")), plainFetch(url, options));
"""
_READ_NO_LOGS = ("setup", "fields", "estimate", "narrow", "cost", "jobs")


class Browser:
    def __init__(self, downloads):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (*_FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # Chromium will not start as root without it.
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.downloads = downloads
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": _RECORD_REQUESTS})

    def look(self, width, height, scheme="light", scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def move_to(self, zone):
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})

    def open(self, url, waits=True, **view):
        self.driver.get("about:blank")
        self.driver.get(f"{url}/#{urlencode(view, doseq=True)}")
        if waits:
            self.settle()

    def until(self, test):
        return WebDriverWait(self.driver, 60, 0.02).until(lambda _: test())

    def settle(self):
        self.until(lambda: self.all('body[aria-busy="false"]'))

    def one(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """The texts of the elements that match and are not hidden."""
        found = "[...document.querySelectorAll(arguments[0])].filter((each) => !each.closest('[hidden]'))"
        return self.run(f"return {found}.map((each) => each.textContent)", selector)

    def text(self, selector):
        return self.until(lambda: self.texts(selector))[0]

    def value(self, selector):
        return self.one(selector).get_property("value")

    def numbers(self, within="#rows"):
        """The field n of each event that is listed."""
        return [int(re.search(r"\bn(\d+)", text)[1]) for text in self.texts(f"{within} .line")]

    def run(self, script, *args):
        return self.driver.execute_script(script, *args)

    def sent(self):
        """The requests that the page has made since it was loaded."""
        return self.run("return sent")

    def reads(self):
        return [name for name in self.sent() if name not in _READ_NO_LOGS]

    def labelled(self, label, within="body"):
        """Clicks the control that has this label."""
        self.click(f"{within} [aria-label={json.dumps(label, ensure_ascii=False)}]")

    def tab(self, name, waits=True):
        self.click(f'[data-tab="{name}"]', waits)

    def choose(self, selector, value, waits=True):
        self.click(f'{selector} [value="{value}"]', waits)

    def overflowing(self, selector):
        """The texts of the elements that match and reach past the side of the screen."""
        found = "[...document.querySelectorAll(arguments[0])]"
        test = "each.getBoundingClientRect().right > innerWidth"
        return self.run(f"return {found}.filter((each) => {test}).map((each) => each.textContent)", selector)

    def download(self, format, waits=True):
        self.click("#download summary", waits=False)
        self.choose("#download", format, waits)

    def downloaded(self, name):
        self.until((path := self.downloads / name).exists)
        self.until(lambda: not list(self.downloads.glob("*.crdownload")))
        return path.read_text()

    def click(self, selector, waits=True):
        # Near the bottom it could be under a download's message.
        self.run("arguments[0].scrollIntoView({block: 'center'})", element := self.one(selector))
        element.click()
        if waits:
            self.settle()

    def type(self, selector, *keys):
        self.one(selector).clear()
        self.one(selector).send_keys(*keys)
        self.settle()

    def faults(self):
        """Script errors and breaches of the content security policy. A refused request is neither."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]

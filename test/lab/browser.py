"""Headless Chromium on the lab's host."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement

from lab.namespace import wait_for
from lab.network import Lab

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
)
FIND = """
    const [selector, text, root] = arguments;
    return [...(root ?? document).querySelectorAll(selector)].filter(
        (one) => one.textContent.includes(text) && one.checkVisibility());
"""


class Browser:
    def __init__(self, driver: WebDriver) -> None:
        self.driver: Any = driver

    def open(self, url: str) -> None:
        """As a new page, even if only the fragment differs."""
        self.driver.get("about:blank")
        self.driver.get(url)

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def go(self, fragment: str) -> None:
        self.run("location.hash = arguments[0]", fragment)

    def resize(self, width: int, height: int, theme: str = "light", scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def all(self, selector: str, text: str = "", within: WebElement | None = None) -> list[Any]:
        """The visible elements that fit, and have the text."""
        return list(self.run(FIND, selector, text, within))

    def find(self, selector: str, text: str = "", within: WebElement | None = None) -> Any:
        """Waits for the first of those."""
        return wait_for(lambda: self.all(selector, text, within), f"{selector} with {text!r}")[0]

    def press(self, text: str, within: WebElement | None = None) -> None:
        """Clicks the button with the mouse, once it is enabled."""

        def click() -> bool:
            with contextlib.suppress(StaleElementReferenceException):
                self.find("button:enabled", text, within).click()
                return True
            return False

        wait_for(click, f"a click on {text!r}")

    def errors(self) -> list[str]:
        """What scripts have thrown, or the security policy has blocked, since the last call."""
        lines = self.driver.get_log("browser")
        return [one["message"] for one in lines if one["source"] in ("javascript", "security")]


@contextlib.contextmanager
def chromium(lab: Lab) -> Iterator[Browser]:
    """Within the block, this thread's sockets are those of the lab's host."""
    options: Any = Options
    settings = options()
    settings.binary_location = shutil.which("chromium") or "chromium"
    profile = f"--user-data-dir={tempfile.mkdtemp(prefix='chromium-', dir=lab.folder)}"
    # Its own sandbox does not start for root.
    for flag in (*FLAGS, profile, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        settings.add_argument(flag)
    settings.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with lab.host.entered():
        service = Service(shutil.which("chromedriver") or "chromedriver", env=lab.host.env)
        driver = WebDriver(service=service, options=settings)
        try:
            yield Browser(driver)
        finally:
            driver.quit()

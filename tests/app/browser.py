"""A subprocess of the app and a browser driver for it, for the tests and the benchmark."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from playwright.sync_api import sync_playwright  # noqa: F401


def _find_executable(*names):
    return next(filter(None, map(shutil.which, names)), None)


CHROMIUM = _find_executable("chromium", "chromium-browser", "google-chrome")
FIREFOX = _find_executable("firefox-esr", "firefox")
VIEWPORT = {"width": 1366, "height": 768}
TIMEOUT_MS = int(os.environ.get("APP_TIMEOUT_MS", 300_000))  # a first run compiles kernels


@contextmanager
def run_app(directory, *options):
    """Run `lymphofit app` in a subprocess, with its temporary files in `directory`."""
    command = [sys.executable, "-m", "lymphofit", "app", "--no-browser", *options]
    environment = os.environ | {"TMPDIR": str(directory)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = process.stdout.readline().split()[-1]
            yield SimpleNamespace(process=process, url=url, temporary_directory=Path(directory))
        finally:
            process.terminate()


def launch_chromium(playwright):
    options = ["--disable-gpu", "--disable-quic"]
    return playwright.chromium.launch(executable_path=CHROMIUM, args=options)


class User:
    """A browser tab on the app. Each action returns when the page has been updated."""

    def __init__(self, browser, url):
        self.page = browser.new_page(viewport=VIEWPORT)
        self.page.set_default_timeout(TIMEOUT_MS)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(url)
        self.content = self.page.locator("#page")
        self.wait_for_text("What do you have?")

    def wait_until_idle(self, jobs=True):
        busy = "body[aria-busy=true]" + ", #status .job" * jobs
        self.page.wait_for_function("busy => !document.querySelector(busy)", arg=busy)

    def open_page(self, name):
        self.page.locator(f"#to-{name}").click()
        self.page.locator(f"#page-{name}").wait_for()

    def get_page_name(self):
        return self.page.locator("[aria-current]").inner_text()

    def drop_files(self, *paths, wait=True):
        """Drop files or directories on the page, as if dragged from the desktop."""
        upload_count = self.page.locator("[data-uploads]").get_attribute("data-uploads")
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send(
                "Input.dispatchDragEvent", {"type": kind, "x": 700, "y": 500, "data": data}
            )
        if wait:
            self.page.locator(f"[data-uploads='{int(upload_count) + 1}']").wait_for(
                state="attached"
            )
            self.wait_until_idle()

    def click_button(self, label, wait=True):
        buttons = self.page.locator("button:visible").get_by_text(label, exact=True)
        buttons.and_(self.page.locator(":not(nav *)")).first.click()
        self.wait_until_idle(jobs=wait)

    def get_field(self, label):
        return self.content.get_by_label(label, exact=True)

    def fill_field(self, label, text):
        self.get_field(label).fill(str(text))
        self.get_field(label).blur()
        self.wait_until_idle()

    def paste_text(self, label, text):
        self.get_field(label).evaluate(
            """(cell, text) => {
                const clipboardData = new DataTransfer();
                clipboardData.setData("text/plain", text);
                cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
            }""",
            text,
        )
        self.wait_until_idle()

    def select_option(self, label, option):
        self.get_field(label).select_option(option)
        self.wait_until_idle()

    def set_checked(self, label, checked=True):
        self.get_field(label).set_checked(checked)
        self.wait_until_idle()

    def wait_for_text(self, text):
        self.page.get_by_text(text).locator("visible=true").first.wait_for()

    def is_text_absent(self, text):
        return not self.page.get_by_text(text).locator("visible=true").count()

    def get_text(self, selector):
        return self.page.locator(f"{selector} >> visible=true").first.inner_text()

    def download_file(self, suffix, directory):
        """Save the download whose name ends in `suffix` to `directory`, and return its path."""
        with self.page.expect_download() as download:
            self.page.locator(f'a[download$="{suffix}"]').first.dispatch_event("click")
        download.value.save_as(path := Path(directory, download.value.suggested_filename))
        return path

    def get_plot(self, gate):
        self.content.locator("gate-editor[aria-busy=false]").wait_for()
        return self.content.locator(f'figure[data-gate="{gate}"]').first

    def get_event_count(self, gate):
        return int(self.get_plot(gate).locator("output").inner_text().replace(",", ""))

    def grab_handle(self, gate, handle=-1):
        """Press the mouse button on a handle of `gate`, and return its screen position."""
        self.get_plot(gate).locator(".handle path").nth(handle).hover()
        box = self.get_plot(gate).locator(".handle path").nth(handle).bounding_box()
        self.page.mouse.down()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def measure_update(self, trigger, action):
        """Return the milliseconds from the `trigger` event of `action` to the updated frame."""
        self.page.evaluate(
            """(trigger) => { window.timing = new Promise((resolve) => {
                let start;
                const finish = () => setTimeout(() => resolve(performance.now() - start));
                const recordStart = () => (start = performance.now());
                addEventListener(trigger, recordStart, { once: true, capture: true });
                const awaitFrame = () => requestAnimationFrame(finish);
                addEventListener("figures-updated", awaitFrame, { once: true });
            }) }""",
            trigger,
        )
        action()
        return self.page.evaluate("window.timing")

    def move_slider(self, name, position):
        script = """(slider, value) => {
            slider.value = value;
            slider.dispatchEvent(new Event("input", { bubbles: true }));
        }"""
        return self.measure_update("input", lambda: self.get_field(name).evaluate(script, position))

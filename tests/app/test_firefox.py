"""The main path in Firefox. Playwright cannot drive a stock Firefox; Mozilla's Marionette can."""

import socket
from pathlib import Path

import pytest

from tests.app.browser import FIREFOX, TIMEOUT_MS

marionette = pytest.importorskip("marionette_driver.marionette")
Wait = pytest.importorskip("marionette_driver").Wait


@pytest.fixture
def firefox(tmp_path_factory):
    if not FIREFOX:
        pytest.skip("there is no Firefox on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    workspace = str(tmp_path_factory.mktemp("firefox"))
    options = {"headless": True, "workspace": workspace, "gecko_log": workspace}
    browser = marionette.Marionette(bin=str(Path(FIREFOX).resolve()), port=port, **options)
    browser.start_session()
    browser.set_window_rect(width=1366, height=850)
    browser.timeout.implicit = TIMEOUT_MS / 1000
    yield browser
    browser.cleanup()


def test_ungated_files_are_gated_counted_and_fitted(firefox, app, events_directory, tmp_path):
    def find_element(selector):
        return firefox.find_element("css selector", selector)

    def wait_until(condition):
        Wait(firefox, TIMEOUT_MS / 1000).until(lambda _: condition())

    def click_button(label):
        firefox.find_element(
            "xpath", f"//*[@id='page']//button[normalize-space()='{label}']"
        ).click()
        busy = "return !!document.querySelector('body[aria-busy=true], #status .job')"
        wait_until(lambda: not firefox.execute_script(busy))

    firefox.navigate(app.url)
    files = [*events_directory.iterdir(), tmp_path / "samples.csv"]
    find_element(".drop-zone input[multiple]").send_keys("\n".join(map(str, files)))
    click_button("Suggest gates")

    find_element("gate-editor[aria-busy=false]")
    handle = find_element("[data-gate=cells] .handle path:last-child")
    count_script = "return document.querySelector('[data-gate=cells] output').textContent"
    initial_count = firefox.execute_script(count_script)
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=handle).pointer_down()
    mouse.pointer_move(-12, 12, origin="pointer").pointer_up().perform()
    wait_until(lambda: firefox.execute_script(count_script) != initial_count)

    for label in ("Next: generations", "Count the generations", "Send the counts to Fit", "Fit"):
        click_button(label)
    assert "Excel workbook" in find_element(".downloads").text
    assert find_element("#report-fit svg.marks").is_displayed()

"""The server: origin checks, and removal of temporary files."""

import os
import signal
import socket
import sys
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.app.browser import User, run_app

UPGRADE_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def get_status(app, path, headers):
    connection = HTTPConnection(urlsplit(app.url).netloc, timeout=60)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_server_listens_on_loopback_and_accepts_its_own_origin(app):
    port = urlsplit(app.url).port
    assert urlsplit(app.url).hostname == "127.0.0.1"
    assert get_status(app, "/", {}) == 200
    assert get_status(app, "/", {"Host": f"localhost:{port}"}) == 200
    assert get_status(app, "/websocket/", UPGRADE_HEADERS | {"Origin": app.url}) == 101


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.test"},
        {"Host": "localhost.elsewhere.test", "Origin": "http://localhost.elsewhere.test"},
        {"Origin": "https://elsewhere.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_host_or_origin_is_rejected(app, headers):
    assert get_status(app, "/", headers) == 403
    assert get_status(app, "/static/app.js", headers) == 403
    assert get_status(app, "/websocket/", UPGRADE_HEADERS | headers) == 403


def test_port_in_use_exits_with_an_error(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        outcome = run("app", "--no-browser", "--port", listener.getsockname()[1])
    assert outcome.code == 2
    assert "is in use" in outcome.err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGHUP"])
def test_uploads_are_removed_when_the_server_stops(browser, counts_file, tmp_path, signal_name):
    (temporary := tmp_path / "temporary").mkdir()
    with run_app(temporary) as app:
        user = User(browser, app.url)
        user.drop_files(counts_file)
        user.wait_for_text("Wells: 81")
        assert list(temporary.rglob(counts_file.name))
        app.process.send_signal(getattr(signal, signal_name))
        assert app.process.wait(60) == 0
        user.page.locator("#shiny-disconnected-overlay").wait_for()
        user.page.close()
    assert not list(temporary.iterdir())


def test_uploads_are_removed_when_the_tab_closes(app, user, counts_file):
    user.drop_files(counts_file.rename(counts_file.with_name("private.csv")))
    user.wait_for_text("Wells: 81")
    assert list(app.temporary_directory.rglob("private.csv"))
    user.page.close()
    for _ in range(600):
        if not any("private.csv" in names for _, _, names in os.walk(app.temporary_directory)):
            return
        time.sleep(0.05)
    pytest.fail("the upload is still there")

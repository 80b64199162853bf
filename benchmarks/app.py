"""The browser app, timed in Chromium from the user's action until the result is on screen."""

import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

import lymphofit as lf
from benchmarks.timing import SHARED, Row, measure_command
from tests.app.browser import CHROMIUM, User, launch_chromium, run_app

CONDITION_COUNTS = {"ex127.xlsx": 8, "ced-cd4-block-il2.xlsx": 54}
LIVE_CELL_COUNT = 710_000  # with debris, dead cells and beads, a million events
MOVE_COUNT = 31


def run():
    if not CHROMIUM:
        return
    with (
        TemporaryDirectory() as temporary,
        sync_playwright() as driver,
        launch_chromium(driver) as browser,
    ):
        start = time.perf_counter()
        with run_app(temporary) as app:
            with closing(User(browser, app.url).page):
                yield Row("app: start to first page", time.perf_counter() - start)
            server = psutil.Process(app.process.pid)
            while server.cpu_percent(0.5) > 5:  # wait for the kernel warm-up
                pass
            sessions = [partial(_measure_gates, Path(temporary))]
            if SHARED.is_dir():
                sessions += [partial(_measure_workbook, *item) for item in CONDITION_COUNTS.items()]
            for session in sessions:
                user = User(browser, app.url)
                with closing(user.page):
                    yield from session(user, server)


def _measure_gates(directory, user, server):
    """Drag the outermost cell gate, which also replots all its descendants."""
    well = lf.example_counts().query("condition == 'Control' and time == 64 and replicate == 1")
    files = lf.raw_experiment(well.assign(count=well["count"] * 1000), most_events=LIVE_CELL_COUNT)
    (tube := directory / "tube.fcs").write_bytes(next(iter(files.values())))
    label = f"app, {len(lf.read_events(tube)):,} events"
    user.drop_files(tube)
    seconds = _measure_action(user, ".handle path", user.click_button, "Suggest gates")
    yield Row(f"{label}: suggest gates", seconds)
    x, y = user.grab_handle("cells")
    moves = [partial(user.page.mouse.move, x + step, y - step) for step in range(1, MOVE_COUNT + 1)]
    times = [user.measure_update("pointermove", move) for move in moves]
    yield _summarise_updates(f"{label}: dragged gate", times)


def _measure_workbook(name, condition_count, user, server):
    path, label = SHARED / "data" / "counts" / name, f"app, {condition_count} conditions"
    yield Row(f"{label}: open", _measure_action(user, "#counts svg.marks", user.drop_files, path))

    user.open_page("Fit")
    user.content.locator("#live svg.marks").nth(2).wait_for()
    positions = np.linspace(0.35, 0.65, MOVE_COUNT)
    times = [user.move_slider("div0_median", position) for position in positions]
    yield _summarise_updates(f"{label}: slider", times)

    seconds = _measure_action(user, "#report-fit svg.marks", user.click_button, "Fit")
    remark = f"the fit command takes {measure_command('fit', path)[0] / seconds:.1f} times as long"
    yield Row(f"{label}: fit on screen", seconds, server.memory_info().rss / 1e6, remark)


def _summarise_updates(label, milliseconds):
    times = np.array(milliseconds) / 1000
    remark = f"median of {len(times)}; 90% within {np.quantile(times, 0.9):.3f} s"
    return Row(label, median(times), remark=remark)


def _measure_action(user, selector, action, argument):
    """Return the seconds from calling `action(argument)` until `selector` matches."""
    start = time.perf_counter()
    action(argument)
    user.page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
    return time.perf_counter() - start


if __name__ == "__main__":
    for row in run():
        print(row)

import os
import subprocess
import sys
import threading
import time
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.parallel import run_tasks, workers
from tests.experiments import simulate_condition


def collect_process_ids():
    def get_process_id(_):
        time.sleep(0.005)
        return os.getpid()

    return set(run_tasks(get_process_id, range(16), jobs=2, portable=True))


@pytest.fixture
def ready_worker():
    """Wait until a second process runs some of the tasks."""
    deadline = time.monotonic() + 120
    while len(collect_process_ids()) < 2:
        assert time.monotonic() < deadline


def test_a_worker_gives_the_same_numbers(ready_worker):
    counts = pd.concat(simulate_condition(seed, condition=f"c{seed}") for seed in range(16))
    serial, parallel = (lf.fit(counts, control="c0", starts=4, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(serial.parameters, parallel.parameters, check_exact=True)
    pd.testing.assert_frame_equal(serial.ratios, parallel.ratios, check_exact=True)


def test_task_exception_propagates(ready_worker):
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda index: 1 / 0, range(16), jobs=2, portable=True)


def test_unpicklable_tasks_run_in_the_calling_process(ready_worker):
    lock = threading.Lock()
    assert run_tasks(lambda index: lock and index, range(16), jobs=2, portable=True) == list(
        range(16)
    )


def test_terminated_worker_loses_no_task(ready_worker):
    for process in workers._processes:
        process.terminate()
    assert run_tasks(abs, range(-16, 0), jobs=2, portable=True) == list(range(16, 0, -1))


@given(st.integers(0, 70), st.integers(1, 5))
def test_batches_keep_every_task_and_their_order(count, jobs):
    with mock.patch.object(workers, "start_workers"):
        assert run_tasks(str, range(count), jobs, portable=True) == [*map(str, range(count))]


def test_a_worker_gives_the_same_figures(ready_worker):
    result = lf.fit(simulate_condition(), "cyton2")
    serial, parallel = (
        lf.fit_report(result).render_figures(["svg", "PNG"], jobs) for jobs in (1, 2)
    )
    assert [name[-3:] for name in serial].count("png") == len(lf.fit_report(result).figures)
    assert serial.keys() == parallel.keys()
    assert all(serial[name] == parallel[name] for name in serial if name.endswith("png"))


def test_fit_tasks_do_not_import_pandas():
    code = "import sys, lymphofit.inference.stages; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("portable", [False, True])
def test_raising_from_progress_cancels_the_rest(portable):
    done = []

    def cancel(stage, finished, total):
        if finished:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_tasks(lambda index: done.append(time.sleep(0.01)), range(5000), 2, cancel, "", portable)
    assert len(done) < 1000


def test_progress_is_reported_before_a_batch_ends():
    first_is_reported = threading.Event()

    def record_progress(stage, finished, total):
        if finished:
            first_is_reported.set()

    wait_for_report = lambda index: index == 0 or first_is_reported.wait(60)  # noqa: E731
    assert all(run_tasks(wait_for_report, range(40), 2, record_progress, portable=True))


def test_script_needs_no_main_guard_and_exits_silently(tmp_path):
    script = tmp_path / "analysis.py"
    script.write_text(
        "from lymphofit.parallel import run_tasks\n"
        "print(sum(run_tasks(abs, range(100), jobs=2, portable=True)))\n"
    )
    process = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (process.stdout.split(), process.stderr) == (["4950"], "")

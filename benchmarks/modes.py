"""Speed and memory of the mode check."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from flowio import create_fcs
from sklearn.mixture import GaussianMixture

from benchmarks.timing import Row, measure_best_time, measure_command
from lymphofit import check_modes, read_events

# The fraction of the upper population, the two means and the two widths in ln I.
MIXTURES = {
    "like ppERK": (0.2, (3.8, 5.8), (0.9, 0.45)),
    "the paper's Fig. 1": (0.5, np.log([100, 1000]), (0.8, 0.8)),
}


def simulate_two_populations(event_count, fraction, means, widths, seed=0):
    rng = np.random.default_rng(seed)
    components = (rng.random(event_count) < fraction).astype(int)
    return rng.lognormal(np.take(means, components), np.take(widths, components))


def write_fcs(path, event_count, channel_count):
    mixture = MIXTURES["like ppERK"]
    columns = [
        simulate_two_populations(event_count, *mixture, seed) for seed in range(channel_count)
    ]
    names = [f"FL{number}-A" for number in range(1, channel_count + 1)]
    spillover = np.eye(channel_count) + 0.02 * np.eye(channel_count, k=1)
    keyword = ",".join(map(str, [channel_count, *names, *spillover.flat]))
    values = (np.column_stack(columns) @ spillover).astype(np.float32)
    with path.open("wb") as file:
        create_fcs(file, values.ravel(), names, metadata_dict={"spillover": keyword})
    return pd.DataFrame(values, columns=names)


def run():
    values = simulate_two_populations(10_000, *MIXTURES["like ppERK"])
    yield Row("check_modes, 10,000 events", measure_best_time(lambda: check_modes(values)))
    for name, mixture in MIXTURES.items():
        values = simulate_two_populations(1_000_000, *mixture)
        seconds = measure_best_time(lambda values=values: check_modes(values))
        start_time = time.perf_counter()
        GaussianMixture(2, tol=1e-8, random_state=0).fit(np.log(values)[:, None])
        speedup = (time.perf_counter() - start_time) / seconds
        remark = f"{speedup:.0f} times faster than scikit-learn's GaussianMixture(2, tol=1e-8)"
        yield Row(f"check_modes, 1,000,000 events, {name}", seconds, remark=remark)

    with tempfile.TemporaryDirectory() as directory:
        typical_file, large_file = Path(directory, "usual.fcs"), Path(directory, "large.fcs")
        write_fcs(typical_file, 50_000, 8)
        cost = measure_command("modes", typical_file, "--channel", 1)
        yield Row("modes, 50,000 events, one channel of 8", *cost)
        table = write_fcs(large_file, 1_000_000, 30)
        seconds = measure_best_time(lambda: read_events(large_file), 2)
        yield Row("read_events, FCS of 1,000,000 × 30", seconds)
        yield Row("modes, FCS of 1,000,000 × 30", *measure_command("modes", large_file))
        table.to_csv(csv_file := large_file.with_suffix(".csv"), index=False, float_format="%.6g")
        yield Row("modes, CSV of 1,000,000 × 30", *measure_command("modes", csv_file))


if __name__ == "__main__":
    for row in run():
        print(row)

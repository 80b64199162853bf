"""Reference implementations of the models, by slow methods that share nothing with the kernels.

`p` maps parameter names to values, and generation `last` pools all later ones.
"""

import numpy as np
from scipy import signal, stats


def _build_law(p, name):
    if f"{name}_sd" in p:
        mean, sd = p[f"{name}_mean"], p[f"{name}_sd"]
        return stats.truncnorm(-mean / sd, np.inf, mean, sd)
    return stats.lognorm(p[f"{name}_sigma"], scale=p[f"{name}_median"])


def to_true_moments(p):
    """Convert the normal timers of `p` to their means and SDs after truncation at 0."""
    laws = {name[:-3]: _build_law(p, name[:-3]) for name in p if name.endswith("_sd")}
    means = {f"{name}_mean": law.mean() for name, law in laws.items()}
    return p | means | {f"{name}_sd": law.std() for name, law in laws.items()}


def _build_destiny(p):
    mean, sd = p["destiny_mean"], p["destiny_sd"]
    return stats.gamma((mean / sd) ** 2, scale=sd**2 / mean)


def _compute_duration(p, g):
    """Return the median time that a family of Cyton2 or Cyton2+ spends in generation `g` ≥ 1."""
    return p["div_time"] * p.get("div_slowing", 1) ** (min(g, 8) - 3)


def integrate_by_quantiles(p, times, last, family_count=200_000):
    """Return Cyton2+'s live cells as `[time, generation]`, from a grid of family scores."""
    edges = np.linspace(-8, 8, family_count + 1)
    score, weight = (edges[1:] + edges[:-1]) / 2, np.diff(stats.norm.cdf(edges))
    arrival = p["div0_median"] * np.exp(p["div0_sigma"] * score)
    cells, reached, g = np.zeros((len(times), last + 1)), np.ones(len(times)), 0
    while reached.any():
        cumulative = np.append(0, np.cumsum(weight * _build_law(p, "destiny").sf(arrival)))
        next_reached = cumulative[np.searchsorted(arrival, times)]
        cells[:, min(g, last)] += 2.0**g * (reached - next_reached)
        reached, g = next_reached, g + 1
        arrival = arrival + _compute_duration(p, g) * np.exp(p["div_sigma"] * score.clip(-3))
        arrival = arrival[arrival < max(times)]
        score, weight = score[: arrival.size], weight[: arrival.size]
    cells *= p["activated"] * _build_law(p, "die").sf(times)[:, None]
    cells[:, 0] += (1 - p["activated"]) * _build_law(p, "die0").sf(times)
    return p["n0"] * cells


def simulate_cells(model, p, times, last, size, rng):
    """Simulate single cells; return the cells per precursor as `[state, time, generation]`."""
    cells = np.zeros((3, len(times), last + 1))

    def draw_times(name, count):
        return _build_law(p, name).rvs(count, random_state=rng)

    born, g = np.zeros(size), 0
    if model.startswith("cyton2"):
        active = rng.random(size) < p["activated"]
        first, stop = draw_times("div0", size), np.where(active, draw_times("destiny", size), -1)
        score = stats.norm.ppf(_build_law(p, "div0").cdf(first))
        pace = np.exp(p.get("div_sigma", 0) * score.clip(-3))
        death = np.where(active, draw_times("die", size), draw_times("die0", size))
    while born.size:
        count, suffix = born.size, "" if g else "0"
        if model.startswith("cyton2"):
            division = born + pace * _compute_duration(p, g) if g else first
            divides, quiet_from = division < np.minimum(stop, death), stop
        else:
            division = born + draw_times(f"div{suffix}", count)
            death = born + draw_times(f"die{suffix}", count)
            if model == "cyton":
                before, after = _build_destiny(p).sf([g, g + 1])
                probability = after / before * (1 if g else p["activated"])
            else:
                probability = p[f"p_div{suffix}"]
            can_divide = rng.random(count) < probability
            divides = can_divide & (division < death) if model == "cyton" else can_divide
            quiet_from = np.where(can_divide, np.inf, -1)
        for index, time in enumerate(times):
            live = (born <= time) & (time < np.where(divides, division, death))
            states = live, live & (quiet_from <= time), ~divides & (death <= time)
            cells[:, index, min(g, last)] += np.sum(states, axis=1)
        mothers = np.flatnonzero(divides & (division <= max(times))).repeat(2)
        born, g = division[mothers], g + 1
        if model.startswith("cyton2"):
            stop, death, pace = stop[mothers], death[mothers], pace[mothers]
    return cells / size


def integrate_on_grid(model, p, times, last, step=0.02):
    """Return the live cells as `[time, generation]`, by direct convolution on a fine grid."""
    ages = np.arange(0, max(times) + 2 * step, step)
    edges = np.append(0, ages + step / 2)

    def compute_increments(name):
        timer = _build_law(p, name)
        return np.where(ages < timer.median(), np.diff(timer.cdf(edges)), -np.diff(timer.sf(edges)))

    cells = np.zeros((len(times), last + 1))
    if model == "cyton2":
        first, reached = compute_increments("div0"), np.ones(len(times))
        for g in range(int(max(times) / p["div_time"]) + 2):
            lag = g * p["div_time"]
            cumulative = np.append(0, np.cumsum(first * _build_law(p, "destiny").sf(ages + lag)))
            next_reached = np.interp(np.subtract(times, lag), edges, cumulative)
            cells[:, min(g, last)] += 2.0**g * (reached - next_reached)
            reached = next_reached
        return p["n0"] * cells * _build_law(p, "die").sf(times)[:, None]

    functions = {
        suffix: (
            compute_increments(f"div{suffix}"),
            _build_law(p, f"div{suffix}").sf(ages),
            _build_law(p, f"die{suffix}").sf(ages),
        )
        for suffix in ("0", "")
    }
    births = np.append(p["n0"], np.zeros(ages.size - 1))
    for g in range(600):
        dividing, waiting, alive = functions["" if g else "0"]
        if model == "cyton":
            before, after = _build_destiny(p).sf([g, g + 1])
            probability = after / (before + 1e-300) * (1 if g else p["activated"])
            dividing, present = dividing * alive, alive * (1 - probability * (1 - waiting))
        else:
            probability = p["p_div" if g else "p_div0"]
            present = probability * waiting + (1 - probability) * alive
        present = np.append(present[0] / 2, present[1:]) if g else present  # the trapezoid rule
        for index, time in enumerate(times):
            below = int(time / step)
            neighbours = [births[: end + 1] @ present[end::-1] for end in (below, below + 1)]
            cells[index, min(g, last)] += np.interp(time, ages[below : below + 2], neighbours)
        dividing = np.trim_zeros(np.where(dividing > 1e-30, dividing, 0), "b")
        if births.sum() < 1e-9 or not dividing.size:
            break
        births = 2 * probability * signal.convolve(births, dividing, method="direct")[: ages.size]
    return cells

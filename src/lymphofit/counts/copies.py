"""Removal of copied cultures, such as a duplicated file or a donor that is pasted twice."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from lymphofit.counts.well_matching import WellMatches, match_wells
from lymphofit.errors import InputError
from lymphofit.findings import Finding, Level
from lymphofit.labels import Setting
from lymphofit.metadata import design_columns as columns
from lymphofit.stats.planning import ContrastPlan


def tabulate_roles(plan: ContrastPlan) -> pd.DataFrame:
    """Return the `roles` that `drop_copies` takes, for the conditions of `plan`."""
    roles = pd.concat(
        contrast.rows[["level"]].assign(
            stratum=contrast.within, is_shareable=contrast.rows["position"] == 0
        )
        for contrast in plan.contrasts
    )
    return roles[~roles.index.duplicated()]


def drop_copies(
    counts: pd.DataFrame, covariates: pd.DataFrame, roles: pd.DataFrame
) -> tuple[pd.DataFrame, list[Finding]]:
    """Return `covariates` less the conditions most of whose wells are copies, and the findings.

    Parameters
    ----------
    counts
        The tidy table.
    covariates
        A row for each condition. In the result, batches that were linked only by a copy of one
        control have one label.
    roles
        For each condition to check: its `level` (group or doses), the `stratum` in which it is
        compared, and whether it `is_shareable` between strata, as a control is.

    Raises
    ------
    InputError
        If a copy has another level than its original, so that its true level is unknown.
    """
    matches = match_wells(counts[counts["condition"].isin(roles.index)])
    if not matches.shared:
        return covariates, []
    labels = columns.select_varying_columns(covariates).apply(columns.normalise_labels)
    resolver = _CopyResolver(matches, labels, roles)
    originals: dict[str, str] = {}
    for copy, source in reversed(list(resolver.remove_copies())):
        originals[copy] = originals.get(source, source)  # the source may be a copy too
    covariates, is_routine = covariates.drop(index=list(originals)), True
    for copy, original in originals.items():
        conditions, headings = resolver.find_dependent_batch(copy, original)
        if conditions and roles["is_shareable"][copy]:
            covariates.loc[conditions, headings] = covariates.loc[original, headings].to_numpy()
        else:
            is_routine = False
    findings = list(resolver.report_shared_wells())
    if names := sorted(originals):
        values = {"conditions": names, "originals": [originals[name] for name in names]}
        level: Level = "note" if is_routine else "warning"
        findings.insert(0, Finding("copies.left_out", level, is_exclusion=True, **values))
    return covariates, findings


@dataclass
class _CopyResolver:
    matches: WellMatches
    labels: pd.DataFrame  # the covariates, as text
    roles: pd.DataFrame  # of the conditions that have not been removed

    def remove_copies(self) -> Iterator[tuple[str, str]]:
        """Remove each copy from `roles`, and yield it with the condition that it repeats."""
        # Controls come last: whether one is still needed depends on what is left of its stratum.
        names = self._rank_conditions()[::-1]
        for name in sorted(names, key=self.roles["is_shareable"].get):
            others = self._list_matches(name)
            equivalents = [other for other in others if self._is_equivalent(name, other)]
            if self._is_copy(name, equivalents):
                self.roles = self.roles.drop(index=name)
                yield name, equivalents[0]
                continue
            conflicts = [other for other in others if not self._is_shared_control(name, other)]
            if self._is_copy(name, conflicts):
                other = next(other for other in conflicts if other not in equivalents)
                raise self._build_ambiguity_error(name, other)

    def report_shared_wells(self) -> Iterator[Finding]:
        """Warn of the remaining conditions that have some wells in common."""
        pairs = {
            tuple(sorted((name, other)))
            for name in self.roles.index
            for other in self._list_matches(name)
            if not self._is_shared_control(name, other)
        }
        if pairs:
            yield Finding("copies.shared_wells", "warning", pairs=[*map(list, sorted(pairs))])

    def find_dependent_batch(self, copy: str, original: str) -> tuple[list[str], list[str]]:
        """Return the conditions of a batch that had `copy` as its only control, and its columns."""
        headings = self._list_differences(copy, original)
        if any(map(_is_donor_heading, headings)):
            return [], []
        headings = list(filter(columns.is_batch_heading, headings))
        labels = self.labels.loc[self.roles.index, headings]
        levels = self.roles["level"][(labels == self.labels.loc[copy, headings]).all(axis=1)]
        is_dependent = self.roles["level"][original] not in set(levels)
        return levels.index.tolist() if is_dependent else [], headings

    def _list_differences(self, first: str, second: str) -> list[str]:
        return self.labels.columns[self.labels.loc[first] != self.labels.loc[second]].tolist()

    def _rank_conditions(self) -> list[str]:
        """Order the matched conditions from the likeliest original, whatever the order of rows.

        The conditions of one donor or file rank together, so that pairs stay whole.
        """
        batches = self.labels[list(filter(columns.is_replication_heading, self.labels))]
        origins = columns.join_labels(batches)
        well_counts = pd.Series(self.matches.well_counts).groupby(origins).sum()

        def get_key(name: str) -> tuple[int, int, str, int, str]:
            return -well_counts[origins[name]], len(origins[name]), origins[name], len(name), name

        return sorted(self.matches.shared, key=get_key)

    def _list_matches(self, name: str) -> list[str]:
        """Return the remaining conditions that have wells of `name`, those with the most first."""
        shared = self.matches.shared.get(name, {})
        others = (other for other in shared if other in self.roles.index)
        return sorted(others, key=lambda other: (-len(shared[other]), len(other), other))

    def _is_copy(self, name: str, originals: Iterable[str]) -> bool:
        wells = set().union(*(self.matches.shared[name][original] for original in originals))
        return 2 * len(wells) > self.matches.well_counts[name]

    def _is_equivalent(self, name: str, other: str) -> bool:
        """Return whether `name` only repeats the role of `other` in the design."""
        first, second = self.roles.loc[name], self.roles.loc[other]
        if first["level"] != second["level"] or first["stratum"] == second["stratum"]:
            return bool(first["level"] == second["level"])
        if first["is_shareable"]:
            return bool(self.roles["is_shareable"][self.roles["stratum"] == first["stratum"]].all())
        return all(map(columns.is_replication_heading, self._list_differences(name, other)))

    def _is_shared_control(self, name: str, other: str) -> bool:
        first, second = self.roles.loc[name], self.roles.loc[other]
        is_same_control = first["is_shareable"] and first["level"] == second["level"]
        return bool(is_same_control and first["stratum"] != second["stratum"])

    def _build_ambiguity_error(self, name: str, other: str) -> InputError:
        headings = self._list_differences(name, other)
        headings = [text for text in headings if not columns.is_replication_heading(text)]
        cause = (
            f"{len(self.matches.shared[name][other])} of the {self.matches.well_counts[name]} "
            f"compared wells of {name!r} equal wells of {other!r}, but the two "
            f"differ in {', '.join(map(repr, headings)) or 'condition'}. One is a copy, and the "
            "comparison depends on which."
        )
        remedy = t"Correct or remove the copy, or select the others with {Setting('condition')}."
        return InputError(cause, remedy, code="copies.ambiguous")


def _is_donor_heading(heading: str) -> bool:
    return columns.is_unit_heading(heading) and not columns.is_batch_heading(heading)

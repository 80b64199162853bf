"""Covariances of a joint fit, in time that is linear in the number of conditions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.optimise import Region


@dataclass(frozen=True)
class InverseCurvature:
    """The inverse of a fit's curvature, by blocks.

    A change u_c in the gradient of each condition c shifts its point by
    local_c u_c + sensitivity_c shared Σ_d sensitivity_dᵀ u_d.
    """

    local: Floats
    sensitivity: Floats
    shared: Floats

    @classmethod
    def from_curvature(cls, curvature: Floats, region: Region) -> InverseCurvature:
        is_local, identity = region.is_free & ~region.shared, np.eye(region.shared.size)
        mask = is_local[:, :, None] & is_local[:, None, :]
        local = np.linalg.inv(np.where(mask, curvature, identity)) * mask
        sensitivity = (identity - local @ curvature) * region.is_free[:, None, :]
        sensitivity = sensitivity[:, :, region.shared]
        schur_complement = (sensitivity.mT @ curvature @ sensitivity).sum(axis=0)
        return cls(local, sensitivity, np.linalg.inv(schur_complement))

    @cached_property
    def diagonal_blocks(self) -> Floats:
        """The diagonal block of each condition."""
        return self.local + self.sensitivity @ self.shared @ self.sensitivity.mT

    def solve_shifts(self, gradients: Floats) -> Floats:
        """Return the shift of each point under the changes `gradients[condition, term, …]`."""
        shared_gradient = (self.sensitivity.mT @ gradients).sum(0)
        return self.local @ gradients + self.sensitivity @ self.shared @ shared_gradient

    def compute_factors(self, meat: Floats) -> tuple[Floats, Floats]:
        """Return R and P, such that the covariance of conditions c ≠ d is P_c R_dᵀ + R_c P_dᵀ."""
        r, shared = self.sensitivity, self.shared
        shared_covariance = shared @ (r.mT @ meat @ r).sum(axis=0) @ shared
        return r, self.local @ meat @ r @ shared + r @ shared_covariance / 2

    def compute_covariance(self, meat: Floats) -> Floats:
        """Return each condition's covariance, given `meat`, the covariance of its gradient."""
        r, p = self.compute_factors(meat)
        return self.local @ meat @ self.local + p @ r.mT + r @ p.mT

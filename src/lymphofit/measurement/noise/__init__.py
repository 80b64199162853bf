"""Measurement models: the likelihood of the wells, given the expected counts."""

from lymphofit.errors import InputError, build_unknown_name_error
from lymphofit.measurement.noise.lognormal import LogNormal
from lymphofit.measurement.noise.lvs import LinearVariance, ScaledLinearVariance
from lymphofit.measurement.noise.model import NoiseModel
from lymphofit.measurement.noise.ssr import SumOfSquares
from lymphofit.measurement.noise.three_factor import ThreeFactor

__all__ = ["NOISES", "NoiseModel", "ThreeFactor", "find_noise"]

NOISES: dict[str, type[NoiseModel]] = {
    noise.name: noise
    for noise in (ThreeFactor, SumOfSquares, LinearVariance, LogNormal, ScaledLinearVariance)
}


def find_noise(noise: str | type[NoiseModel]) -> type[NoiseModel]:
    if isinstance(noise, type) and issubclass(noise, NoiseModel):
        return noise
    if not isinstance(noise, str) or noise.lower() not in NOISES:
        error = build_unknown_name_error("measurement model", noise, NOISES)
        remedy = t"{error.remedy} Or pass a subclass of lf.NoiseModel itself."
        raise InputError(error.cause, remedy, code=error.code)
    return NOISES[noise.lower()]

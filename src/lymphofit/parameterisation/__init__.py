"""The map from one vector of coefficients to each condition's parameter values."""

from lymphofit.parameterisation.bounds import Limits, resolve_bounds
from lymphofit.parameterisation.parameter_map import ParameterMap, Scale
from lymphofit.parameterisation.terms import Slope, build_parameter_map

__all__ = ["Limits", "ParameterMap", "Scale", "Slope", "build_parameter_map", "resolve_bounds"]

"""The axes of gates: a channel or a ratio, with a compensation matrix and a scale."""

from functools import cache
from types import ModuleType
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.events import ChannelKey

_Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e30)]
_Decades = Annotated[float, msgspec.Meta(gt=0, le=12)]

# The values of `Axis.matrix`, besides the name of a matrix that is stored with the gates.
NO_MATRIX, FILE_MATRIX = "none", "file"


class GatesTable(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A table of a gates file. The field names of subclasses are its keys."""


class _Scale(GatesTable, frozen=True, tag_field="kind", tag=str.lower):
    """Maps linear values to axis positions. The lower-cased class name is stored as `kind`."""

    def transform(self, values: Floats) -> Floats:
        raise NotImplementedError

    def invert(self, positions: Floats) -> Floats:
        raise NotImplementedError


class Linear(_Scale, frozen=True):
    def transform(self, values: Floats) -> Floats:
        return values

    def invert(self, positions: Floats) -> Floats:
        return positions


class Log(_Scale, frozen=True):
    floor: _Positive = 1.0  # lower values are clipped to it

    def transform(self, values: Floats) -> Floats:
        return np.log10(np.maximum(values, self.floor))

    def invert(self, positions: Floats) -> Floats:
        return 10**positions


class Asinh(_Scale, frozen=True):
    cofactor: _Positive = 150.0

    def transform(self, values: Floats) -> Floats:
        return np.arcsinh(values / self.cofactor)

    def invert(self, positions: Floats) -> Floats:
        return np.sinh(positions) * self.cofactor


class Logicle(_Scale, frozen=True):
    """The fields are Gating-ML's T, W, M and A."""

    top: _Positive = 262_144.0
    width: float = 0.5
    decades: _Decades = 4.5
    extra: float = 0.0

    def __post_init__(self) -> None:
        width, decades = self.width, self.decades
        if not (0 <= width <= decades / 2 and -width <= self.extra <= decades - 2 * width):
            raise ValueError("The scale's width and extra decades do not fit into its decades")

    def transform(self, values: Floats) -> Floats:
        return self._call_flowutils("", values)

    def invert(self, positions: Floats) -> Floats:
        return self._call_flowutils("_inverse", positions)

    def _call_flowutils(self, suffix: str, values: Floats) -> Floats:
        from flowutils import transforms

        function = getattr(transforms, f"{self.__struct_config__.tag}{suffix}")
        result, is_finite = np.array(values, dtype=float), np.isfinite(values)
        if is_finite.any():
            parameters = {"t": self.top, "m": self.decades, "w": self.width, "a": self.extra}
            result[is_finite] = function(result[is_finite], None, **parameters)
        return result


class Hyperlog(Logicle, frozen=True):
    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.width:
            raise ValueError("A hyperlog scale needs a width")


class Biex(_Scale, frozen=True):
    """FlowJo's biexponential scale. The fields are named as in FlowJo."""

    top: _Positive = 262_144.0
    width: Annotated[float, msgspec.Meta(le=-1, ge=-1e6)] = -10.0
    positive: _Decades = 4.41854
    negative: Annotated[float, msgspec.Meta(ge=0, le=12)] = 0.0

    def transform(self, values: Floats) -> Floats:
        return _build_biex_transform(self).apply(values)

    def invert(self, positions: Floats) -> Floats:
        return _build_biex_transform(self).inverse(positions)


Scale = Linear | Log | Asinh | Logicle | Hyperlog | Biex
_ScaleName = Literal["linear", "log", "asinh", "logicle", "hyperlog", "biex"]


class Axis(GatesTable, frozen=True, kw_only=False):
    channel: ChannelKey
    over: ChannelKey | None = None  # the denominator of a ratio; must be positive without `ratio`
    ratio: tuple[float, float, float] | None = None  # A, B and C of Gating-ML's A(x − B)/(y − C)
    scale: Scale | _ScaleName = "linear"
    matrix: str | None = None  # by default, that of the file's entry

    @property
    def channels(self) -> tuple[ChannelKey, ...]:
        return (self.channel,) if self.over is None else (self.channel, self.over)

    @property
    def resolved_scale(self) -> Scale:
        return _build_default_scale(self.scale) if isinstance(self.scale, str) else self.scale

    def combine_channels(self, values: Floats, denominators: Floats | None = None) -> Floats:
        """Return linear values along the axis, from the values of its `channels`."""
        if denominators is None:
            return values
        with np.errstate(all="ignore"):
            if self.ratio is None:
                return values / np.where(denominators > 0, denominators, np.nan)
            factor, numerator_offset, denominator_offset = self.ratio
            return factor * ((values - numerator_offset) / (denominators - denominator_offset))

    def simplify(self) -> Axis | ChannelKey:
        """Return only `channel` if all other fields have their defaults."""
        return self.channel if self == Axis(self.channel) else self


def to_axis(axis: Axis | ChannelKey) -> Axis:
    return axis if isinstance(axis, Axis) else Axis(axis)


def import_flowkit() -> ModuleType:
    """Import FlowKit on demand: it is an optional dependency, and takes a second or two."""
    try:
        import flowkit
    except ImportError:
        cause = "FlowJo's gates and Gating-ML are read with FlowKit, which is not installed."
        remedy = "Install lymphofit's `workspaces` extra, or its `app` extra."
        raise InputError(cause, remedy) from None
    return flowkit


@cache
def _build_default_scale(name: str) -> Scale:
    return msgspec.convert({"kind": name}, Scale)


@cache
def _build_biex_transform(scale: Biex) -> Any:
    transform_type = import_flowkit().transforms.WSPBiexTransform
    return transform_type(scale.negative, scale.width, scale.positive, scale.top)

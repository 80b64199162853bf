"""Drawn figures as files at a journal's column width. Their text stays text in SVG and PDF."""

import re

from lymphofit.errors import build_unknown_name_error

FORMATS = ("svg", "pdf", "png")

_POINTS_PER_MM = 72 / 25.4
_COLUMNS_MM = (89, 120, 183)  # one, one and a half, and two columns
# Points per pixel that print 11-pixel labels at 6 to 8 points, as journals ask.
_MIN_SCALE, _MAX_SCALE = 6 / 11, 8 / 11
_PRINT_PPI = 300
_SIZE_PATTERN = re.compile(r'width="([\d.]+)" height="([\d.]+)" viewBox="[^"]*"><rect [^>]*/>')


def convert_for_print(svg: str, format: str) -> bytes:
    """Convert `svg` to `format`, at the narrowest column width at which its text is legible."""
    import vl_convert

    match format.lower():
        case "svg":
            return _scale_to_column(svg, "pt").encode()
        case "pdf":  # vl-convert reads a length without a unit as points
            return vl_convert.svg_to_pdf(_scale_to_column(svg, ""))
        case "png":
            return vl_convert.svg_to_png(_scale_to_column(svg, ""), ppi=_PRINT_PPI)
    raise build_unknown_name_error("figure format", format, FORMATS)


def _scale_to_column(svg: str, unit: str) -> str:
    def rewrite_size(size: re.Match[str]) -> str:
        width, height = float(size[1]), float(size[2])
        columns = [mm * _POINTS_PER_MM for mm in _COLUMNS_MM]
        column = next((points for points in columns if points / width >= _MIN_SCALE), columns[-1])
        scale = min(column / width, _MAX_SCALE)
        return (
            f'width="{column:.2f}{unit}" height="{height * scale:.2f}{unit}" '
            f'viewBox="0 0 {column / scale:.2f} {height:g}">'
            '<rect width="100%" height="100%" fill="white"/>'
        )

    return _SIZE_PATTERN.sub(rewrite_size, svg, count=1)

"""A compiled point-in-polygon test: that of FlowUtils is too slow to follow a dragged gate.

The kernel has its own module so that Numba is imported only when a polygon is evaluated.
"""

import numpy as np

from lymphofit.arrays import Bools, Floats, compile_kernel

_BLOCK_SIZE = 2_048  # points that stay in the CPU cache while every edge is tested


@compile_kernel
def compute_polygon_mask(vertex_x: Floats, vertex_y: Floats, x: Floats, y: Floats) -> Bools:
    """Test the points (`x`, `y`) by Gating-ML's even–odd rule. Left and lower edges are inside."""
    is_inside = np.zeros(len(x), dtype=np.bool_)
    for first in range(0, len(x), _BLOCK_SIZE):
        block = slice(first, first + _BLOCK_SIZE)
        xs, ys, parity = x[block], y[block], is_inside[block]
        for edge in range(len(vertex_y)):
            x0, y0, x1, y1 = vertex_x[edge - 1], vertex_y[edge - 1], vertex_x[edge], vertex_y[edge]
            if y1 < y0:
                x0, y0, x1, y1 = x1, y1, x0, y0
            for index in range(len(xs)):
                is_left = (x1 - x0) * (ys[index] - y0) > (xs[index] - x0) * (y1 - y0)
                parity[index] ^= (y0 <= ys[index]) & (ys[index] < y1) & is_left
    return is_inside

"""FCS files, encoded byte by byte so that tests can break any rule of the format."""

from math import ceil

import numpy as np

DATA_OFFSET = 2000


def encode_fcs(
    data,
    names,
    bits=32,
    data_type="F",
    byte_order="1,2,3,4",
    header_shift=0,
    text_shift=0,
    end_shift=0,
    **keywords,
):
    """Encode `data`, with `keywords` added to TEXT. A keyword that is None is omitted.

    `header_shift` and `text_shift` falsify the offsets of DATA in HEADER and in TEXT, and
    `end_shift` falsifies its end in both.
    """
    rows, bit_counts = np.asarray(data), np.broadcast_to(bits, len(names)).tolist()
    endianness = "little" if byte_order.startswith("1") else "big"
    if data_type == "I":
        cells = (cell for row in rows for cell in zip(row, bit_counts, strict=True))
        body = b"".join(int(value).to_bytes(ceil(size / 8), endianness) for value, size in cells)
    else:
        body = rows.astype(np.dtype(f"f{bits // 8}").newbyteorder(endianness)).tobytes()
    start, end = DATA_OFFSET, DATA_OFFSET + len(body) - 1 + end_shift
    text = {"PAR": len(names), "TOT": len(rows), "MODE": "L"}
    text |= {"DATATYPE": data_type, "BYTEORD": byte_order}
    text |= {"BEGINDATA": start + text_shift, "ENDDATA": end + text_shift, "NEXTDATA": 0}
    for number, (name, size) in enumerate(zip(names, bit_counts, strict=True), start=1):
        parameter = {"N": name, "B": size, "R": 2 ** min(size, 18), "E": "0,0"}
        text |= {f"P{number}{suffix}": value for suffix, value in parameter.items()}
    pairs = (f"${key}/{value}/" for key, value in (text | keywords).items() if value is not None)
    segment = ("/" + "".join(pairs)).encode()
    offsets = (58, 57 + len(segment), start + header_shift, end + header_shift, 0, 0)
    return (b"FCS3.1    " + b"%8d" * 6 % offsets + segment).ljust(start) + body


def encode_plate(wells, names, keyword="WELLID"):
    """Encode one data set for each (name, data) pair of `wells`, with the name in `keyword`."""
    data_sets = []
    for number, (well, data) in enumerate(wells, start=1):
        next_offset = len(encode_fcs(data, names)) if number < len(wells) else 0
        data_sets.append(encode_fcs(data, names, NEXTDATA=next_offset, **{keyword: well}))
    return b"".join(data_sets)

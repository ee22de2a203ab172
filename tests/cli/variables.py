"""Reads a checkpoint's variables, so that a test can work a model's answer out for itself."""

import json
import struct


def read_variables(path):
    """Each tensor as a list of rows; a vector has one."""
    raw = path.read_bytes()
    (size,) = struct.unpack_from("<Q", raw)
    variables = {}
    for name, entry in json.loads(raw[8 : 8 + size]).items():
        if name == "__metadata__":
            continue
        first, end = entry["data_offsets"]
        values = struct.unpack_from(f"<{(end - first) // 4}f", raw, 8 + size + first)
        width = entry["shape"][-1]
        variables[name] = [list(values[at : at + width]) for at in range(0, len(values), width)]
    return variables

"""Reads TensorBoard's event files, sharing nothing with the writer."""

import struct
from collections import defaultdict


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def records(data):
    at = 0
    while at < len(data):
        length, check = struct.unpack_from("<QI", data, at)
        assert check == masked_crc(data[at : at + 8])
        record = data[at + 12 : at + 12 + length]
        assert struct.unpack_from("<I", data, at + 12 + length)[0] == masked_crc(record)
        yield record
        at += length + 16


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data):
    """Each field's values, by its number."""
    found, at = defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        if key & 7 in (0, 2):
            value, at = varint(data, at)
            if key & 7 == 2:
                value, at = data[at : at + value], at + value
        else:
            form = {1: "<d", 5: "<f"}[key & 7]
            value, at = struct.unpack_from(form, data, at)[0], at + struct.calcsize(form)
        found[key >> 3].append(value)
    return found


def histogram(data):
    parts = fields(data)
    names = ["min", "max", "count", "sum", "squares", "limits", "counts"]
    result = {name: parts[number][0] for number, name in enumerate(names, 1)}
    for name in names[-2:]:
        result[name] = [value for (value,) in struct.iter_unpack("<d", result[name])]
    return result


def read(directory):
    """Each tag's (step, value) pairs, in the order in which TensorBoard meets them."""
    series = defaultdict(list)
    for path in sorted(directory.glob("events.out.tfevents.*.lockstep")):
        events = [fields(record) for record in records(path.read_bytes())]
        assert events[0][3] == [b"brain.Event:2"]
        for event in events:
            for value in map(fields, fields(b"".join(event[5]))[1]):
                content = value[2][0] if value[2] else histogram(value[5][0])
                series[value[1][0].decode()].append((event[2][0], content))
    return dict(series)


def steps(pairs):
    return [step for step, _ in pairs]

"""Writes each target's first inputs under the folder that is given. Most come from the requests of the case files."""

import hashlib
import json
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CASES = Path(__file__).parents[1] / "crates/ticklake/tests/cases"
APIS = "getTicks getStats getBars getdata buildquery aggregate joinWithAggregatedWindow joinByTime".split()  # noqa: SIM905
# The targets' own table and times stand in for each case's.
REPLACED = {"table", "tablename", "startTS", "endTS", "starttime", "endtime"}
WIDTHS = {
    1: 1,
    2: 16,
    4: 1,
    5: 2,
    6: 4,
    7: 8,
    8: 4,
    9: 8,
    10: 1,
    12: 8,
    13: 4,
    14: 4,
    15: 8,
    16: 8,
    17: 4,
    18: 4,
    19: 4,
}


def cases() -> Iterator[tuple[str, dict[str, Any]]]:
    for path in CASES.glob("*.json"):
        file = json.loads(path.read_text())
        for case in file["cases"]:
            if isinstance(case.get("request"), dict):
                yield case.get("api", file["api"]), file.get("defaults", {}) | case["request"]


def texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


def requests() -> Iterator[bytes]:
    for api, request in cases():
        lines = [f"{name} {json.dumps(value)}\n" for name, value in request.items() if name not in REPLACED]
        yield bytes([APIS.index(api) if api in APIS else 0]) + "".join(lines).encode()


def q_text() -> Iterator[bytes]:
    return (text.encode() for _, request in cases() for text in texts(request))


def timestamps() -> Iterator[bytes]:
    yield from (text for text in q_text() if text[:1].isdigit())
    yield from [b"2024-03-10 02:30:00\nAmerica/New_York", b"02/01/2024 9:30:00 PM", b"1704187800.5\ns", b"93000123"]
    yield from [b"20240102 093000123\n%Y%m%d %H%M%S%3f", b"02-Jan-24 09:30:00.5 +0100\n%d-%b-%y %H:%M:%S%.f %z"]


def vector(ty: int, count: int, values: bytes) -> bytes:
    return struct.pack("<BxI", ty, count) + values


def ipc() -> Iterator[bytes]:
    def mixed(*items: bytes) -> bytes:
        return vector(0, len(items), b"".join(items))

    text = b"getdata`starttime`x!(.z.d+09:30;(`a;1))"
    functions = [b"\x65\x17", b"\x69\2\0\0\0\x65\x0f\x66\x0a", b"\x6c\x66\1", b"\x64q\0" + vector(10, 3, b"{x}")]
    objects = [vector(10, len(text), text), mixed(b"\xf5f\0", mixed(*functions))]
    for ty, width in WIDTHS.items():
        atom, column = bytes([256 - ty]) + b"\1" * width, vector(ty, 2, b"\1" * 2 * width)
        columns = b"\x63" + vector(11, 2, b"agg\0b\0") + mixed(column, mixed(atom, atom))
        objects += [mixed(b"\xf5f\0", columns), b"\x62\0" + columns, b"\x63" + (b"\x62\0" + columns) * 2]
    yield from (b"\1\1\0\0\x20\0\0\0" + body for body in objects)
    yield bytes.fromhex("0102010019000000 72000000 00040064000000070701005f07")


def kdb_files() -> Iterator[bytes]:
    def column(ty: int, values: bytes) -> bytes:
        return struct.pack("<BBB5xQ", 0xFE, 0x20, ty, 2) + values

    def zipped(plain: bytes) -> bytes:
        block = zlib.compress(plain)
        return b"kxzipped" + block + struct.pack("<4QIIQ", 3, len(plain), 8 + len(block), 1 << 17, len(block), 2, 1)

    enumeration = (b"\xfd\x20" + bytes(14) + b"sym").ljust(4080, b"\0") + column(20, struct.pack("<2q", 0, 1))
    columns = [enumeration, *(column(ty, b"\1" * 2 * width) for ty, width in WIDTHS.items())]
    yield from (bytes([place]) + file for place in range(3) for plain in columns for file in [plain, zipped(plain)])
    yield from (bytes([place]) + b"\xff\x01\x0b\0\3\0\0\0time\0sym\0x\0" for place in [3, 4])


def append_log() -> Iterator[bytes]:
    return (bytes([mode]) + bytes(1500) for mode in [0, 1])


if __name__ == "__main__":
    for target in [append_log, ipc, kdb_files, q_text, requests, timestamps]:
        folder = Path(sys.argv[1], target.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in target():
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

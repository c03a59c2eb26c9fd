"""The limits of docs/limits.md on files, each tried under a cap on memory and time. Most of these files are tiny."""

import json
import re
import struct
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from capped import refusal

MEMORY = "raise TICKLAKE_MEMORY"
HEADER, ROW = b"time,sym,note\n", b"2024-01-02T09:30:00,A,"


def zstd(start, repeated, megabytes):
    """A frame for each part, which is quick to make and reads as one text."""
    compress = pa.Codec("zstd").compress
    return bytes(compress(start)) + bytes(compress(repeated * ((1 << 20) // len(repeated)))) * megabytes


def ticks(rows, **more):
    sym = pa.DictionaryArray.from_arrays(np.zeros(rows, "i1"), ["A"])
    return pa.table({"time": np.zeros(rows, "datetime64[ns]"), "sym": sym} | more)


def arrow(new, table, **options):
    with new(sink := pa.BufferOutputStream(), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write(table)
    return sink.getvalue().to_pybytes()


def overstated(file, true, false):
    assert struct.pack("<q", true) in file
    return file.replace(struct.pack("<q", true), struct.pack("<q", false))


def one_text_for_every_row(rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, "i4"), ["x" * 1_000_000])


def parquet(table, compression="zstd", **options):
    pq.write_table(table, sink := pa.BufferOutputStream(), compression=compression, store_schema=False, **options)
    return sink.getvalue().to_pybytes()


def long_texts(rows, megabytes=1, **options):
    """Parquet with a page for each row, unless the options say otherwise."""
    note = pa.chunked_array([pa.array(["x" * (megabytes << 20)])] * rows)
    plain = {"use_dictionary": False, "write_statistics": False, "write_batch_size": 1}
    return parquet(ticks(rows, note=note), **plain | options)


def delta(note, encoding="DELTA_BYTE_ARRAY", **options):
    one_page = {"use_dictionary": False, "write_statistics": False, "data_page_size": 1 << 30}
    return parquet(ticks(len(note), note=note), column_encoding={"note": encoding}, **one_page | options)


def growing_texts(rows):
    """Each starts with all of the one before."""
    return pa.array(["x" * (1000 + row * row) for row in range(rows)])


def claiming_many_texts(encoding, occurrence):
    """A page of 200 texts, in one of whose lists of lengths the count is 2**31 and the blocks hold as many."""
    file = delta(pa.array([f"{row:x>100}" for row in range(200)]), encoding, compression="none")
    head, false = b"\x80\x01\x04\xc8\x01", b"\x80\x80\x80\x80\x08\x01\x80\x80\x80\x80\x08\0\0\0"
    at = [found.start() for found in re.finditer(re.escape(head), file)][occurrence]
    return file[:at] + false + file[at + len(false) :]


def declaring(size, file, true_size):
    """The same Parquet, but for what a page's header says that it unpacks to."""

    def field(number):
        return b"\x15" + bytes((number << 1 >> shift) & 0x7F | 0x80 * (shift < 28) for shift in range(0, 35, 7))

    assert file.count(field(true_size)) == 1
    return file.replace(field(true_size), field(size))


def one_page_declaring(size, compression):
    # The page has the text's length and its levels as well.
    file = long_texts(1, 300, compression=compression, compression_level=1, data_page_version="2.0")
    return declaring(size, file, (300 << 20) + 6)


def same_view(rows):
    _, view, text = pa.array(["x" * 1_000_000], pa.string_view()).buffers()
    return pa.Array.from_buffers(pa.string_view(), rows, [None, pa.py_buffer(view.to_pybytes()[:16] * rows), text])


def wide(columns):
    return HEADER[:-1] + "".join(f",c{n}" for n in range(columns - 3)).encode() + b"\n" + ROW + b",1" * (columns - 3)


REFUSED = {
    "an endless row": (lambda: zstd(HEADER + ROW, b"x", 10_000), "16 MB"),
    "an endless header": (lambda: zstd(b"time,sym,", b"x", 10_000), "too long"),
    "an endless quotation": (lambda: zstd(HEADER + ROW + b'"', b"x\n", 10_000), "16 MB"),
    "an endless line of JSON": (lambda: zstd(b'{"time": "2024-01-02", "sym": "', b"x", 10_000), "16 MB"),
    "nested JSON": (lambda: b'{"time": "2024-01-02", "sym": "A", "a": ' + b"[" * 1_000_000 + b"}\n", "line 1"),
    "columns": (lambda: wide(10_001), "1 to 10000"),
    "a million columns": (lambda: wide(1_000_000), "too long"),
    "keys": (lambda: json.dumps({f"c{n}": 1 for n in range(10_001)}).encode(), "over 10000 keys"),
    "a zstd window": (lambda: b"\x28\xb5\x2f\xfd\x00\xa8" + b"\x02\x00\x10x" * 20_000, "too much memory"),
    "a file within zstd": (lambda: zstd(b"PAR1", b"\0", 10_000), "over 1000 times its size"),
    "a packed Arrow batch": (lambda: arrow(pa.ipc.new_stream, ticks(20_000_000), compression="zstd"), MEMORY),
    "an Arrow buffer's size": (
        lambda: overstated(arrow(pa.ipc.new_file, ticks(12_345), compression="lz4"), 8 * 12_345, 1 << 50),
        MEMORY,
    ),
    "Arrow views of one text": (lambda: arrow(pa.ipc.new_stream, ticks(5000, note=same_view(5000))), MEMORY),
    "Parquet rows of one text": (lambda: parquet(ticks(1000, note=one_text_for_every_row(1000))), MEMORY),
    "a Parquet page": (lambda: long_texts(1, 300), MEMORY),
    "a batch of Parquet pages": (lambda: long_texts(300), MEMORY),
    "a Parquet page's size": (lambda: one_page_declaring(2**31 - 1, "lz4"), MEMORY),
    "a gzip page that understates it": (lambda: one_page_declaring(1000, "gzip"), "larger than it declares"),
    "a Brotli page that understates it": (lambda: one_page_declaring(1000, "brotli"), "larger than it declares"),
    "texts that share their starts": (lambda: delta(growing_texts(1000)), MEMORY),
    "the same in a newer page": (lambda: delta(growing_texts(1000), data_page_version="2.0"), MEMORY),
    "a count of lengths": (lambda: claiming_many_texts("DELTA_LENGTH_BYTE_ARRAY", 0), "more texts than it declares"),
    "a count of starts": (lambda: claiming_many_texts("DELTA_BYTE_ARRAY", 0), "more texts than it declares"),
    "a count of endings": (lambda: claiming_many_texts("DELTA_BYTE_ARRAY", 1), "more texts than it declares"),
    "DBN's metadata": (lambda: zstd(b"DBN\3\0\0\0\x20", b"\0", 600), MEMORY),
    "its length": (lambda: b"DBN\3\xff\xff\xff\xff" + bytes(200), "ends within its metadata"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_file_past_a_limit_is_refused(tmp_path, case):
    make, words = REFUSED[case]
    (tmp_path / "file").write_bytes(make())
    assert words in refusal("ingest", tmp_path / "db", "trade", tmp_path / "file")


READ = {
    "a long row": lambda: HEADER + ROW + b"x" * 15_000_000 + b"\n",
    "columns": lambda: wide(10_000),
    "more rows than the memory holds": lambda: zstd(HEADER, ROW + b"x" * 1000 + b"\n", 100),
    "Parquet row groups of long texts": lambda: long_texts(100, row_group_size=1),
}


@pytest.mark.parametrize("case", READ)
def test_a_file_within_the_limits_is_read(tmp_path, case):
    (tmp_path / "file").write_bytes(READ[case]())
    assert refusal("ingest", tmp_path / "db", "trade", tmp_path / "file") is None


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_of_every_codec_is_measured_and_read(tmp_path, compression, version):
    price = pa.array(np.random.default_rng(1).random(30_000), mask=np.arange(30_000) % 7 == 0)
    options = {"data_page_version": version, "write_page_checksum": True}
    (tmp_path / "file").write_bytes(parquet(ticks(30_000, price=price), compression, **options))
    assert refusal("ingest", tmp_path / "db", "trade", tmp_path / "file") is None


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_with_delta_texts_is_measured_and_read(tmp_path, encoding, version):
    texts = ["x" * length + str(length) for length in np.random.default_rng(1).integers(0, 300, 3000)]
    # The pages have from no texts to hundreds.
    note = pa.array(texts, mask=np.arange(3000) % 1000 < np.arange(3000) // 1000 * 499)
    (tmp_path / "file").write_bytes(delta(note, encoding, data_page_version=version, max_rows_per_page=333))
    assert refusal("ingest", tmp_path / "db", "trade", tmp_path / "file") is None


def test_a_packed_list_of_kdb_symbols_must_fit(tmp_path):
    size, blocks = 1 << 20, [zlib.compress(start.ljust(1 << 20, b"\0")) for start in [b"\xff\1\x0b"] + [b""] * 49]
    sizes = b"".join(struct.pack("<II", len(block), 2) for block in blocks)
    trailer = struct.pack("<4Q", 3, size * len(blocks), 0, size) + sizes + struct.pack("<Q", len(blocks))
    (tmp_path / "trade").mkdir()
    (tmp_path / "trade/.d").write_bytes(b"kxzipped" + b"".join(blocks) + trailer)
    assert MEMORY in refusal("ingest", tmp_path / "db", "trade", tmp_path / "trade")

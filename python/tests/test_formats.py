"""What the command writes, as other tools read it."""

import datetime as dt
import json
import subprocess

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ticklake

REQUEST = {"table": "trade", "startTS": "2024-01-01", "endTS": "2025-01-01"}

pytestmark = pytest.mark.usefixtures("command_on_path")


def save(ticks, path, **arguments):
    db = ticklake.open(path.with_name("db"))
    db.ingest("trade", ticks)
    request = json.dumps(REQUEST | arguments)
    subprocess.run(["ticklake", "query", db.path, "getTicks", request, "--output", path], check=True)
    return path


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.parquet", pq.read_table), ("a.arrow", lambda path: pa.ipc.open_stream(path.read_bytes()).read_all())],
)
def test_every_type_comes_back(tmp_path, name, read):
    ticks = pa.table(
        {
            "time": pa.array([1_704_205_800_000_000_001, 1_704_305_800_000_000_000], pa.timestamp("ns", "Asia/Tokyo")),
            "sym": ["B", "A"],
            "note": ["=1+1", None],
            "price": [float("inf"), None],
            "size": [2**53 + 1, None],
            "lots": pa.array([1, None], pa.int32()),
            "flag": [True, None],
            "day": [dt.date(2024, 2, 29), None],
            "wait": pa.array([-1, None], pa.duration("ns")),
        }
    )
    back = read(save(ticks, tmp_path / name, outputTZ="Asia/Tokyo"))
    assert back.schema.field("time") == ticks.schema.field("time")
    assert back.to_pydict() == ticks.to_pydict()


def test_row_groups_follow_one_another(tmp_path):
    size = np.arange(1_200_000)
    ticks = pa.table({"time": np.datetime64("2024-01-02", "ns") + size * 10**8, "sym": ["A"] * len(size), "size": size})
    path = save(ticks, tmp_path / "a.parquet")
    assert pq.read_metadata(path).num_row_groups == 2
    assert pl.read_parquet(path)["size"].equals(pl.Series(size))
    steps = duckdb.read_parquet(str(path)).aggregate("count(distinct epoch_ns(time) - size * 100000000)")
    assert steps.fetchall() == [(1,)]


def test_a_parquet_file_of_no_rows_has_its_columns(tmp_path):
    ticks = pa.table({"time": [dt.datetime(2023, 1, 1)], "sym": ["A"]})
    assert pq.read_table(save(ticks, tmp_path / "a.parquet")).to_pydict() == {"time": [], "sym": []}

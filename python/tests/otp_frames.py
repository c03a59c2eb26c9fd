"""Frames as plain values, for comparing with those worked out by hand."""

import math

import pandas as pd

START = pd.Timestamp("2003-12-01")
END = 3 * 86_400_000
"""The default range's end, in milliseconds after its start."""
EPOCH = (pd.Timestamp("1969-12-31 19:00") - START) / pd.Timedelta(milliseconds=1)
"""The filler for times, in New York."""


def plain(frame):
    """Each column and its values, in order. Times are in milliseconds after the default start, and NaN is None."""

    def value(cell):
        if isinstance(cell, pd.Timestamp):
            return (cell - START) / pd.Timedelta(milliseconds=1)
        return (None if math.isnan(cell) else round(cell, 9)) if isinstance(cell, float) else cell

    return [(name, [value(cell) for cell in frame[name]]) for name in frame]


def shows(frame, **columns):
    assert plain(frame) == list(columns.items())

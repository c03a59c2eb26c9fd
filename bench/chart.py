"""Draws speed-ups as an SVG bar chart, on a logarithmic axis."""

import math

WIDTH, LEFT, ROW, TOP = 720, 150, 20, 46
GRID = [0.5, 1, 2, 4, 8, 16, 32, 64]
FASTER, SLOWER, INK = "#2b7bd6", "#d6532b", "#777"


def position(speedup: float) -> float:
    share = math.log(min(max(speedup, GRID[0]), GRID[-1]) / GRID[0]) / math.log(GRID[-1] / GRID[0])
    return round(LEFT + share * (WIDTH - LEFT - 50), 1)


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def draw(speedups: dict[str, float]) -> str:
    bottom = TOP + ROW * len(speedups)
    parts = [text(LEFT, 16, "start", "Times as fast as the best of Polars, DuckDB and ClickHouse")]
    for value in GRID:
        parts.append(f'<path d="M{position(value)} {TOP - 4}V{bottom}" stroke="{INK}" stroke-opacity="0.3"/>')
        parts.append(text(position(value), TOP - 10, "middle", f"{value}x"))
    for row, (name, speedup) in enumerate(speedups.items()):
        y, (start, end) = TOP + row * ROW, sorted([position(1), position(speedup)])
        colour = FASTER if speedup >= 1 else SLOWER
        parts.append(f'<rect x="{start}" y="{y + 3}" width="{end - start:.1f}" height="{ROW - 6}" fill="{colour}"/>')
        parts += [text(LEFT - 10, y + 14, "end", name), text(end + 5, y + 14, "start", f"{speedup:.1f}")]
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 6}" {style}>'
    return "\n".join([opening, *parts, "</svg>\n"])

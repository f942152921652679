#!/usr/bin/env python3
"""Draws the six jobs from the benchmark's TSV file as an SVG bar chart."""

from __future__ import annotations

import argparse
import csv
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

JOBS = {
    "round-trip": "Round trip of {}",
    "launches": "{} tiny launches",
    "temporaries": "{} temporaries of 1 MiB",
    "prime": "A prime range, {} items",
    "transpose": "Transpose, {}",
    "transpose-odd": "Transpose, {}",
}
# The TSV's column, and the bar's label and colour.
BARS = {
    "oclw": ("oclw", "#1f7ae0"),
    "oclw tuned": ("oclw, tuned", "#6cb0f7"),
    "raw": ("tuned raw OpenCL", "#8c959f"),
    "opencl.hpp": ("opencl.hpp", "#e08a1e"),
    "Boost.Compute": ("Boost.Compute", "#e08a1e"),
    "PyOpenCL": ("PyOpenCL", "#e08a1e"),
    "fast": ("best peer opt-in", "#eebf7f"),
}
# The chart has its own background, because a page's theme need not be the system's.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 13px; font-weight: 600 }
.paper { fill: #ffffff }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .paper { fill: #0d1117 } }
"""
COLUMNS, MARGIN, PANEL_WIDTH, LABEL_WIDTH, LONGEST_BAR, LINE = 2, 16, 420, 126, 215, 18

Times = dict[str, float]


def read_jobs(path: Path) -> list[tuple[str, Times]]:
    """Returns each job's title, and the best median for each of its bars."""
    titles: dict[str, str] = {}
    times: dict[str, Times] = {job: {} for job in JOBS}
    with path.open(encoding="utf-8", newline="") as file:
        for record in csv.DictReader(file, delimiter="\t"):
            name, _, size = record["row"].partition(" ")
            job, bar = name.removesuffix("-tuned"), record["column"]
            if record["group"] != "jobs" or job not in JOBS:
                continue
            if name != job:
                bar += " tuned"
            elif bar.endswith(" fast"):
                bar = "fast"
            if bar in BARS:
                titles[job] = JOBS[job].format(f"{int(size):,}" if size.isdecimal() else size)
                times[job][bar] = min(float(record["median"]), times[job].get(bar, math.inf))
    return [(titles[job], times[job]) for job in JOBS if job in titles]


def figure(value: float) -> str:
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def panel(left: int, top: int, title: str, times: Times) -> Iterator[str]:
    yield text(left, top + 12, title, 'class="title"')
    start = left + LABEL_WIDTH
    for line, bar in enumerate((bar for bar in BARS if bar in times), start=1):
        label, colour = BARS[bar]
        y = top + 4 + line * LINE
        length = max(1.5, LONGEST_BAR * times[bar] / max(times.values()))
        yield text(start - 8, y + 11, label, 'text-anchor="end"')
        yield f'<rect x="{start}" y="{y}" width="{length:.1f}" height="13" fill="{colour}"/>'
        yield text(start + length + 6, y + 11, f"{figure(times[bar])} ms")


def chart(jobs: list[tuple[str, Times]], caption: str) -> Iterator[str]:
    panel_height = (max(len(times) for _, times in jobs) + 2) * LINE
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    height = 2 * MARGIN + math.ceil(len(jobs) / COLUMNS) * panel_height + LINE
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">'
    )
    yield f"<title>{escape(caption)}</title><style>{STYLE}</style>"
    yield f'<rect class="paper" width="{width}" height="{height}" rx="8"/>'
    for index, (title, times) in enumerate(jobs):
        row, column = divmod(index, COLUMNS)
        yield from panel(MARGIN + column * PANEL_WIDTH, MARGIN + row * panel_height, title, times)
    yield text(MARGIN, height - MARGIN, caption)
    yield "</svg>\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsv", type=Path, help="what `bench --tsv` wrote")
    parser.add_argument("svg", type=Path)
    parser.add_argument("--device", help="named in the caption")
    args = parser.parse_args()
    where = f" on {args.device}" if args.device else ""
    caption = f"Median times{where}. Shorter is better; each job has its own linear scale."
    try:
        jobs = read_jobs(args.tsv)
        if not jobs:
            sys.exit(f"{args.tsv} holds none of the six jobs")
        args.svg.write_text("\n".join(chart(jobs, caption)), encoding="utf-8")
    except OSError as error:
        sys.exit(str(error))
    except (KeyError, TypeError, ValueError) as error:
        sys.exit(f"{args.tsv} is not the benchmark's TSV file: {error!r}")


if __name__ == "__main__":
    main()

"""Draws the README's chart from the saved times: chart.py RESULTS_DIRECTORY OUTPUT.svg."""

import json
import sys
from collections import defaultdict
from html import escape
from pathlib import Path
from statistics import geometric_mean

GROUPS = [f"{layout} {type_}" for layout in ("NHWC", "NCHW") for type_ in ("F32", "F16", "QU8")]
LAYERS = 16
# The table that gives each series of bars, and its colour.
SERIES = {"layers": "#1f6f8b", "pypi": "#e0913a"}
WIDTH, LEFT, LONGEST_BAR, BAR = 720, 100, 560, 15


def read_speedups(path: Path) -> tuple[dict[str, float], str]:
    """The geometric mean for each group, and the peers."""
    ratios, names = defaultdict(list), set()
    for record in json.loads(path.read_text(encoding="utf-8"))["benchmarks"] if path.exists() else []:
        peers = {
            key[4:]: us for key, us in record.items() if key.startswith("us: ") and key[4:] not in ("Tarn", "floor")
        }
        if peers and "us: Tarn" in record:
            names |= set(peers)
            group = " ".join(record["name"].split("/")[0].split()[-2:])
            ratios[group].append(min(peers.values()) / record["us: Tarn"])
    if any(len(ratios[group]) != LAYERS for group in GROUPS):
        raise SystemExit(f"the chart needs every case: run scripts/benchmark {path.stem}, with no filter")
    return {group: geometric_mean(ratios[group]) for group in GROUPS}, ", ".join(sorted(names, key=str.lower))


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def draw(directory: Path) -> str:
    series = [(*read_speedups(directory / f"{table}.json"), colour) for table, colour in SERIES.items()]
    unit = LONGEST_BAR / max(1, *(max(speedups.values()) for speedups, _, _ in series))
    title = "Tarn's speed over the fastest peer's: geometric mean of 16 pooling layers, one x86 core"
    parts = [text(12, 24, title, 'font-size="14" font-weight="bold"')]
    y = 38
    for _, peers, colour in series:
        parts += [bar(12, y, BAR - 1, colour), text(32, y + 12, peers)]
        y += BAR + 3
    top = y = y + 10
    for group in GROUPS:
        parts.append(text(LEFT - 10, y + BAR + 4, group, 'text-anchor="end"'))
        for speedups, _, colour in series:
            length = speedups[group] * unit
            parts += [bar(LEFT, y, length, colour), text(LEFT + length + 5, y + 12, f"{speedups[group]:.1f}\u00d7")]
            y += BAR
        y += 10
    parts.append(f'<path d="M{LEFT + unit:.0f} {top - 4}V{y}" stroke="#222" stroke-dasharray="3"/>')
    parts.append(text(LEFT + unit, y + 14, "fastest peer", 'text-anchor="middle"'))
    size = f'width="{WIDTH}" height="{y + 26}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    results, output = map(Path, sys.argv[1:])
    output.write_text(draw(results), encoding="utf-8")
    print(f"![Tarn's speed over the fastest peer's]({output})")

"""Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean


def print_row(values: Iterable[str | float]) -> None:
    texts = [value if isinstance(value, str) else f"{value:.3g}" if value < 100 else f"{value:.0f}" for value in values]
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print("|" + "---|" * len(titles))


def print_means(titles: Sequence[str], rows: Iterable[tuple[str, Sequence[float]]]) -> None:
    """The geometric mean and the lowest of each ratio, for each group and for all."""
    groups = defaultdict(list)
    for group, ratios in rows:
        groups[group].append(ratios)
        groups["all"].append(ratios)
    print_header("geometric mean", "cases", *(text for title in titles for text in (title, "worst")))
    for group, members in sorted(groups.items()):
        columns = zip(*members, strict=True)
        print_row([group, str(len(members)), *(f(column) for column in columns for f in (geometric_mean, min))])

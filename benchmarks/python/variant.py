"""What a peer from PyPI offers for a layer or a network."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from layers import Array


@dataclass(frozen=True)
class Variant:
    run: Callable[[], object]
    # Not timed.
    fetch: Callable[[], Array]
    # For a peer that cannot pad both sides alike: the padding in front with which it does the same amount of work.
    pad_begin: int | None = None


# A peer's variants by name. Each is built only when called, and may then raise if the peer cannot do it.
Variants = dict[str, Callable[[], Variant]]


@dataclass(frozen=True)
class Job:
    """A network to run, with its input and output buffers."""

    onnx: Path
    threads: int
    input: Array
    output: Array


NetworkVariants = dict[str, Callable[[Job], Variant]]


def seconds_per_call(variant: Variant, calls: int) -> float:
    run = variant.run
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls

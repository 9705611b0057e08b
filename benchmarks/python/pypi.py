"""Times Tarn beside the current ONNX Runtime, OpenVINO, LiteRT and ncnn from PyPI, on one core."""

import argparse
import contextlib
import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

from layers import ELEMENTS, ROOT, Array, Case, cases
from peers import PEERS, aligned, load_peers
from tables import print_header, print_means, print_row
from variant import Variant, Variants, seconds_per_call

ROUNDS = 3
PEER_ROUNDS = 5
ROUND_SECONDS = 1e-3

Finder = Callable[[Case, Array], Variants]


@dataclass
class Entry:
    peer: str
    name: str
    variant: Variant
    # The same variant on a tiny tensor. Its time is the call overhead, which is subtracted from the peer's.
    idle: Variant
    calls: int
    samples: list[float] = field(default_factory=list)

    def run_round(self) -> None:
        seconds_per_call(self.idle, 5)
        overhead = seconds_per_call(self.idle, 20)
        seconds_per_call(self.variant, 1 + self.calls // 2)
        self.samples.append(seconds_per_call(self.variant, self.calls) - overhead)


def enter(peer: str, find: Finder, case: Case, values: Array) -> list[Entry]:
    """The peer's two fastest variants that give the correct result."""
    tiny = replace(case, height=2, width=2, channels=16, window=min(case.window, 2), stride=1, padding=0)
    tiny_variants = find(tiny, tiny.make_input())
    expected = {None: case.reference(values)}
    ranked = []
    for name, build in find(case, values).items():
        # Each peer has exceptions of its own for a type that it lacks.
        with contextlib.suppress(Exception):
            variant = build()
            variant.run()
            reference = expected[None] if variant.pad_begin is None else case.reference(values, variant.pad_begin)
            if case.is_correct(variant.fetch(), reference):
                seconds = min(seconds_per_call(variant, 1) for _ in range(5))
                ranked.append(
                    (seconds, Entry(peer, name, variant, tiny_variants[name](), 1 + int(ROUND_SECONDS / seconds)))
                )
    ranked.sort(key=lambda pair: pair[0])
    return [entry for _, entry in ranked[:2]]


def time_tarn(case: Case) -> tuple[float, float]:
    """The microseconds of Tarn and of the floor, from the C++ benchmark, which checks the result."""
    with NamedTemporaryFile() as results:
        command = [str(ROOT / "build/native/bin/tarn-benchmarks"), "--quick", "--against=floor"]
        command += [f"--filter=^{case.name}$", f"--benchmark_out={results.name}"]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode != 0:
            raise SystemExit(finished.stdout + finished.stderr)
        (figures,) = json.load(results)["benchmarks"]
    return figures["us: Tarn"], figures["us: floor"]


def measure(case: Case, finders: dict[str, Finder]) -> tuple[dict[str, float], str]:
    """Each implementation's microseconds, and the best peer's variant."""
    values = aligned(case.make_input())
    entries = [entry for peer, find in finders.items() for entry in enter(peer, find, case, values)]
    if not entries:
        raise SystemExit(f"no peer has a correct result for {case.name}")
    own = []
    for _ in range(ROUNDS):
        own.append(time_tarn(case))
        for entry in entries * PEER_ROUNDS:
            entry.run_round()
    tarn, floor = map(median, zip(*own, strict=True))
    entries.sort(key=lambda entry: median(entry.samples))
    # Where the overhead dwarfs the work, taking it away can leave less than any code could need.
    times = {entry.peer: max(median(entry.samples) * 1e6, floor) for entry in reversed(entries)}
    return {"Tarn": tarn, "floor": floor, **times}, f"{entries[0].peer} ({entries[0].name})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", action="append", default=[], metavar="REGEX", help="as for tarn-benchmarks")
    parser.add_argument("--json", type=Path, help="also write the times here, as Google Benchmark would")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    finders: dict[str, Finder] = {title: module.get_variants for title, module in load_peers(PEERS).items()}

    print("Microseconds on one core. The peers' times leave out their cost per call, and Tarn's include it.")
    print_header("case", "Tarn", "floor", *finders, "peer/Tarn", "best peer")
    rows, records = [], []
    for case in cases(ELEMENTS, arguments.filter):
        times, variant = measure(case, finders)
        ratio = min(times[peer] for peer in finders if peer in times) / times["Tarn"]
        print_row([case.name, *(times.get(name, "") for name in ("Tarn", "floor", *finders)), ratio, variant])
        rows.append((case.group, [ratio]))
        records.append({"name": case.name} | {f"us: {name}": value for name, value in times.items()})
    print_means(["peer/Tarn"], rows)
    if arguments.json:
        arguments.json.write_text(json.dumps({"benchmarks": records}, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()

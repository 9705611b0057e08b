"""Times whole networks, at batch 1 in F32: Tarn beside the current ONNX Runtime, OpenVINO and ncnn from PyPI."""

import argparse
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from implementation import CannotRunError, Entry, Implementation
from layers import ROOT
from peers import load_peers
from tables import print_header, print_means, print_row

DIRECTORY = ROOT / "build/networks"
DEFAULT_NETWORKS = ["squeezenet1_1", "resnet18", "mobilenet_v2", "inception_v4"]
TARN = "Tarn"
STARTS = 5

# For each library, its module and the names of its variants.
Libraries = dict[str, tuple[str, list[str]]]


def export(names: list[str]) -> None:
    if missing := [name for name in names if not (DIRECTORY / f"{name}.ncnn.param").exists()]:
        command = [
            ROOT / "build/peers/torch/bin/python",
            Path(__file__).with_name("export_networks.py"),
            DIRECTORY,
        ]
        if subprocess.run([*command, "--ncnn", *missing], stdout=sys.stderr, check=False).returncode != 0:
            raise SystemExit(f"cannot export {', '.join(missing)}")


def select_fastest(entries: list[Entry], processes: ExitStack, notes: list[str]) -> Implementation | None:
    """Returns the fastest entry that has a correct result."""
    correct = []
    for entry in entries:
        try:
            correct.append(processes.enter_context(closing(Implementation(entry))))
        except CannotRunError as error:
            notes.append(f"{entry.module} ({entry.variant}) is left out of {entry.onnx.stem}: {error}")
    for implementation in correct * 3 if len(correct) > 1 else []:
        implementation.run_round()
    best = min(correct, key=lambda implementation: median(implementation.samples or [0]), default=None)
    if best:
        best.samples.clear()
    return best


def time_runs(libraries: Libraries, onnx: Path, threads: int, rounds: int, notes: list[str]) -> dict[str, float]:
    with ExitStack() as processes:
        implementations = {}
        for title, (module, variants) in libraries.items():
            if best := select_fastest(
                [Entry(module, variant, onnx, threads) for variant in variants], processes, notes
            ):
                implementations[title] = best
        for implementation in list(implementations.values()) * rounds:
            implementation.run_round()
    return {title: median(implementation.samples) for title, implementation in implementations.items()}


def time_starts(libraries: Libraries, onnx: Path, threads: int, rounds: int, notes: list[str]) -> dict[str, float]:
    times: dict[str, list[float]] = {}
    for title, (module, variants) in list(libraries.items()) * rounds:
        with ExitStack() as processes:
            if implementation := select_fastest([Entry(module, variants[0], onnx, threads)], processes, notes):
                times.setdefault(title, []).append(implementation.first_result)
    return {title: median(seconds) for title, seconds in times.items()}


def print_table(libraries: Libraries, arguments: argparse.Namespace, *, starts: bool) -> bool:
    """Whether Tarn and a peer ran every network."""
    measure, rounds = (time_starts, STARTS) if starts else (time_runs, arguments.rounds)
    notes: list[str] = []
    rows = []
    print_header("network", "threads", *libraries, "best peer/Tarn")
    for threads in arguments.threads:
        for name in arguments.names:
            times = measure(libraries, DIRECTORY / f"{name}.onnx", threads, rounds, notes)
            peers = [seconds for title, seconds in times.items() if title != TARN]
            ratios = [min(peers) / times[TARN]] if peers and TARN in times else []
            milliseconds = [times[title] * 1e3 if title in times else "" for title in libraries]
            print_row([name, str(threads), *milliseconds, ratios[0] if ratios else ""])
            rows += [(f"{threads} thread{'s' * (threads > 1)}", ratios)] * len(ratios)
    print_means(["best peer/Tarn"], rows)
    for note in dict.fromkeys(notes):
        print(f"\n{note}")
    return len(rows) == len(arguments.threads) * len(arguments.names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DEFAULT_NETWORKS, help="classifiers of torchvision or timm")
    parser.add_argument("--threads", type=int, action="append", metavar="N", help="default: 1 and 2")
    parser.add_argument("--rounds", type=int, default=15, metavar="N", help="rounds for each library")
    parser.add_argument("--only", choices=["runs", "start-up"], help="print one of the two tables")
    arguments = parser.parse_args()
    arguments.threads = arguments.threads or [1, 2]
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--threads and --rounds must be positive")
    # So that no stopped process is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    export(arguments.names)
    libraries = {TARN: ("tarn_network", ["default"])}
    for title, module in load_peers(["ONNX Runtime", "OpenVINO", "ncnn"]).items():
        libraries[title] = (module.__name__, list(module.get_network_variants()))

    complete = True
    if arguments.only != "start-up":
        print("Median milliseconds of a run.")
        complete &= print_table(libraries, arguments, starts=False)
    if arguments.only != "runs":
        print("\nMedian milliseconds from opening the file to the first result, in a new process.")
        pair = {title: library for title, library in libraries.items() if title.startswith((TARN, "ONNX Runtime"))}
        complete &= print_table(pair, arguments, starts=True)
    sys.exit(0 if complete else 1)


if __name__ == "__main__":
    main()

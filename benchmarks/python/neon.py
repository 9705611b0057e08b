"""Counts the instructions of Tarn and its peers under qemu, and models their cycles with llvm-mca."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from convolutions import Convolution, convolutions
from layers import ELEMENTS, ROOT, Case, cases
from tables import print_header, print_means, print_row

WORK = ROOT / "build/neon"
PROGRAMS = ROOT / "build/aarch64/bin"
SUITES = ["trixie", "bookworm"]
# LLVM's cortex-a76 is really its A57 model. Neoverse N1 is the A76's own design.
MODELS = ["cortex-a55", "neoverse-n1"]
MEASURES = ["instructions", "A55 cycles", "N1 cycles"]

Layer = Case | Convolution


class Count(NamedTuple):
    variant: str
    # One for each of MEASURES.
    figures: list[float]


def output_of(command: list[str], text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed with status {result.returncode}:\n{result.stderr[-2000:]}")
    return result.stdout


def cached(key: str, compute: Callable[[], str]) -> str:
    path = WORK / "cache" / hashlib.sha256(key.encode()).hexdigest()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.{id(compute)}")
        partial.write_text(compute(), encoding="utf-8")
        partial.replace(path)
    return path.read_text(encoding="utf-8")


def disassemble(sample: list[str]) -> str:
    distinct = sorted(set(sample))
    code = "\n".join(" ".join(map(hex, int(word, 16).to_bytes(4, "little"))) for word in distinct)
    listing = output_of(["llvm-mc-22", "--disassemble", "-triple=aarch64", "-mattr=+v8.2a,+fullfp16,+dotprod"], code)
    lines = [line for line in listing.splitlines() if line.startswith("\t") and not line.startswith("\t.")]
    texts = dict(zip(distinct, lines, strict=True))
    return "".join(texts[word] + "\n" for word in sample)


def cycles_per_instruction(assembly: str, model: str) -> float:
    # The trace goes on into each callee, so a call must not stand for one too.
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={model}", "-iterations=1", "-call-latency=1"]
    command += ["-skip-unsupported-instructions=any", "-all-views=false", "-summary-view"]
    summary = cached(" ".join([*command, assembly]), lambda: output_of(command, assembly))
    totals = dict(re.findall(r"^(Instructions|Total Cycles): +(\d+)", summary, re.MULTILINE))
    return int(totals["Total Cycles"]) / int(totals["Instructions"])


def count(case: Layer, program: str, libraries: Path) -> list[Count]:
    """The variants with a correct result, except those with three times the best instruction count."""
    if isinstance(case, Convolution):
        argument, operands = case.argument, case.make_operands()
        expected = case.reference(*operands.values())
    else:
        argument, operands = case.name, {"input": case.make_input()}
        expected = case.reference(operands["input"])
    correct = []
    with TemporaryDirectory(dir=WORK) as directory:
        for name, values in operands.items():
            values.tofile(f"{directory}/{name}")
        qemu = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", str(libraries)]
        qemu += ["-plugin", f"{WORK}/plugin.so,out={directory}/regions", str(PROGRAMS / f"count-{program}")]
        variants = output_of([*qemu, argument, directory]).splitlines()
        regions = Path(directory, "regions").read_text(encoding="ascii").splitlines()
        for number, (variant, region) in enumerate(zip(variants, regions, strict=True)):
            total, *sample = region.split()
            if case.is_correct(
                np.fromfile(f"{directory}/{number}", ELEMENTS[case.type]), expected, strict=program == "tarn"
            ):
                correct.append((int(total, 16), variant, sample))
            else:
                print(f"{variant} is wrong for {case.name}", file=sys.stderr)

    counts = []
    for instructions, variant, sample in correct:
        if instructions < 3 * min(correct)[0]:
            assembly = disassemble(sample)
            if program == "tarn":
                (WORK / f"{case.name.replace(' ', '-')}.s").write_text(assembly, encoding="utf-8")
            cycles = [instructions * cycles_per_instruction(assembly, model) for model in MODELS]
            counts.append(Count(variant, [instructions, *cycles]))
    return counts


def count_peers(case: Layer) -> list[Count]:
    suites = SUITES[:1] if isinstance(case, Convolution) else SUITES

    def compute() -> str:
        return json.dumps([found for suite in suites for found in count(case, suite, ROOT / "build/peers" / suite)])

    # Not the programs themselves, which change whenever Tarn does.
    sources = [*(ROOT / "benchmarks/neon").rglob("*.cpp"), ROOT / "benchmarks/common/variant_finder.cpp"]
    key = repr(case) + "".join(source.read_text(encoding="utf-8") for source in sorted(sources))
    return [Count(*found) for found in json.loads(cached(key, compute))]


def measure(case: Layer) -> tuple[Count, list[Count]]:
    """Tarn, and the best peer by each measure."""
    tarn = count(case, "tarn", ROOT / "build/peers/bookworm")
    if not tarn:
        raise SystemExit(f"Tarn's result is wrong for {case.name}")
    peers = count_peers(case)
    return tarn[0], [min((peer.figures[i], peer) for peer in peers)[1] for i in range(len(MEASURES))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", action="append", default=[], metavar="REGEX", help="as for tarn-benchmarks")
    parser.add_argument("--convolution", action="store_true", help="the convolution layers, instead of pooling")
    options = parser.parse_args()
    chosen: list[Layer] = [
        *(convolutions(options.filter) if options.convolution else cases(["F32", "QU8"], options.filter))
    ]

    print("Instructions executed on an emulated Cortex-A53, and cycles in llvm-mca's models, which have no caches.")
    print("Tarn's are in millions. Each ratio is the best peer's by that measure over Tarn's.")
    ratio_titles = [f"{title} ratio" for title in MEASURES]
    print_header("case", *MEASURES, *ratio_titles, "kernels", "fewest instructions")
    rows = []
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for case, (tarn, best) in zip(chosen, pool.map(measure, chosen), strict=True):
            ratios = [peer.figures[i] / tarn.figures[i] for i, peer in enumerate(best)]
            kernels = re.sub(r"^Tarn \((.*)\)$", r"\1", tarn.variant)
            print_row([case.name, *(figure / 1e6 for figure in tarn.figures), *ratios, kernels, best[0].variant])
            rows.append((case.group, ratios))
    finally:
        pool.shutdown(cancel_futures=True)
    print_means(ratio_titles, rows)


if __name__ == "__main__":
    main()

"""Finds convolution's inner loops in the aarch64 objects, and models them with llvm-mca."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from layers import ROOT
from neon import output_of
from tables import print_header, print_row

OBJECTS = ROOT / "build/aarch64/objects/core"
OBJECT_PATTERNS = ["gemm/*.neon.o", "kernels/convolution/cpu/*.neon.o"]
ITERATIONS = 100
# Vector operations that each core can start in a cycle.
RATES = {"neoverse-n1": 2, "cortex-a55": 1}
# Each loop's title, and its function's name.
LOOPS = {
    "Product": r"multiply_tiles<F32Arithmetic, 5l, 4l>",
    "Product, F16": r"multiply_tiles<F16Arithmetic, 5l, 4l>",
    "Depthwise 3x3": r"slide_channels<F32Arithmetic, SumReduction.*, 3l, 1l, 2l>",
    "Depthwise 3x3, F16": r"slide_channels<F16Arithmetic, SumReduction.*, 3l, 1l, 2l>",
    "Depthwise 3x3 s2": r"slide_channels<F32Arithmetic, SumReduction.*, 3l, 2l, 2l>",
    "Depthwise 5x5": r"slide_channels<F32Arithmetic, SumReduction.*, 5l, 1l, 1l>",
    "Depthwise 5x5 s2": r"slide_channels<F32Arithmetic, SumReduction.*, 5l, 2l, 1l>",
    "Depthwise 7x7": r"slide_channels<F32Arithmetic, SumReduction.*, 7l, 1l, 1l>",
    "Winograd, to 9 points": r"transform_input<9l>",
    "Winograd, from 9 points": r"transform_output<9l>",
}
# Winograd's factors of 1 need no multiplication.
ARITHMETIC = "^f(mla|mls|mul|add|sub)"
BRANCH = re.compile(r"(b|bl|b\.\w+|ret|[ct]bn?z)\b")


def functions(objects: list[Path]) -> dict[str, dict[int, str]]:
    """The instructions of each, by their addresses."""
    listing = output_of(["aarch64-linux-gnu-objdump", "-d", "-C", "--no-show-raw-insn", *map(str, objects)])
    found = {}
    for text in re.sub(r"tarn::(convolution::)?\(anonymous namespace\)::", "", listing).split("\n\n"):
        lines = re.findall(r"^ +([0-9a-f]+):\t([^/<\n]*)", text, re.MULTILINE)
        found[text.partition("\n")[0]] = {int(address, 16): instruction.strip() for address, instruction in lines}
    return found


def straight_loops(code: dict[int, str]) -> Iterator[list[str]]:
    """Those with no branch but the closing one, which is left out."""
    for end, instruction in code.items():
        if target := re.match(r"(?:b\.\w+|cbn?z).*\s([0-9a-f]+)$", instruction):
            body = [code[address] for address in range(int(target[1], 16), end, 4)]
            if body and not any(map(BRANCH.match, body)):
                yield body


def occurrences(pattern: str, body: list[str]) -> int:
    return sum(re.search(pattern, instruction) is not None for instruction in body)


def cycles(body: list[str], model: str) -> float:
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={model}", f"-iterations={ITERATIONS}"]
    summary = output_of(command, "\n".join([*body, "b.ne ."]))
    return int(re.findall(r"Total Cycles: +(\d+)", summary)[0]) / ITERATIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_objects = [path for pattern in OBJECT_PATTERNS for path in sorted(OBJECTS.glob(pattern))]
    parser.add_argument("objects", nargs="*", type=Path, default=default_objects)
    found = functions(parser.parse_args().objects)
    print("Multiply-adds in llvm-mca's models, which have no caches, as a share of each core's peak.")
    print_header("loop", "bounds", "instructions", "multiply-adds", "uses of the stack", *RATES)
    for title, pattern in LOOPS.items():
        loops = [body for name, code in found.items() if re.search(pattern, name) for body in straight_loops(code)]
        if not loops:
            raise SystemExit(f"there is no loop in {pattern}")
        most = max(occurrences(ARITHMETIC, body) for body in loops)
        rows = []
        for body in (body for body in loops if occurrences(ARITHMETIC, body) == most):
            bounds = min(1, occurrences("^fmax", body)) + min(1, occurrences("^fmin", body))
            shares = [f"{most / rate / cycles(body, model):.0%}" for model, rate in RATES.items()]
            rows.append([title, *map(str, [bounds, len(body) + 1, most, occurrences(r"\[sp", body)]), *shares])
        for row in sorted(rows):
            print_row(row)


if __name__ == "__main__":
    main()

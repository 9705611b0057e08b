"""Runs whole networks on GLES with the `tarn` command: their times, their errors and the programs that they need."""

import argparse
import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from layers import ROOT
from networks import DEFAULT_NETWORKS, DIRECTORY, export
from tables import print_header, print_row

TOLERANCES = {"f32": 1e-4, "f16": 1e-2}


def tarn(*arguments: str | Path) -> str:
    command = [ROOT / "build/native/bin/tarn", *arguments, "--backend", "gles"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def measure_error(model: Path, precision: str) -> float:
    """Against ONNX Runtime's output, as a share of its largest value."""
    expected = np.load(model.with_suffix(".output.npy"))
    with TemporaryDirectory() as directory:
        output = Path(directory, "output.npy")
        tarn("run", model, "--precision", precision, "-i", model.with_suffix(".input.npy"), "-o", output)
        return float(np.abs(np.load(output) - expected).max() / np.abs(expected).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DEFAULT_NETWORKS)
    parser.add_argument("--runs", default="3")
    arguments = parser.parse_args()
    export(arguments.names)
    print_header("network", "precision", "ms", "programs", "error", "renderer")
    for name in arguments.names:
        model = DIRECTORY / f"{name}.onnx"
        for precision, tolerance in TOLERANCES.items():
            error = measure_error(model, precision)
            if not error <= tolerance:
                raise SystemExit(f"{name} in {precision} is off by {error:.2g} of its largest output")
            report = json.loads(tarn("bench", model, "--precision", precision, "--runs", arguments.runs, "--json"))
            device = report["device"]
            renderer = next(value for key, value in device.items() if key.endswith("renderer"))
            print_row([name, precision, report["median_ms"], device["programs compiled"], f"{error:.1e}", renderer])


if __name__ == "__main__":
    main()

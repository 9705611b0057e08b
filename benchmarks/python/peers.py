"""Loads the peers from PyPI."""

import importlib
import importlib.metadata
import os
import sys
from collections.abc import Iterable
from types import ModuleType

import numpy as np
from layers import Array

# Each peer's package, and its module here.
PEERS = {
    "ONNX Runtime": ("onnxruntime", "peer_onnxruntime"),
    "OpenVINO": ("openvino", "peer_openvino"),
    "LiteRT": ("ai-edge-litert", "peer_litert"),
    "ncnn": ("ncnn", "peer_ncnn"),
}


def load_without_telemetry(module: str) -> ModuleType:
    # These must be set before the peers load. OpenVINO's converter reports its own import, and is not needed.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    return importlib.import_module(module)


def load_peers(names: Iterable[str]) -> dict[str, ModuleType]:
    """Returns the installed peers' modules, keyed by name and version."""
    modules = {}
    for peer in names:
        package, module = PEERS[peer]
        try:
            modules[f"{peer} {importlib.metadata.version(package)}"] = load_without_telemetry(module)
        except ImportError as error:
            print(f"{peer} is missing, and is left out: {error}")
    return modules


def aligned(values: Array) -> Array:
    """A copy that starts on a cache line."""
    memory = np.empty(values.nbytes + 128, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy

"""Runs Mesa's Mali compiler, in the sysroot that scripts/check-mali prepares."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SYSROOT = ROOT / "build/mali/sysroot"
LIBRARIES = SYSROOT / "usr/lib/aarch64-linux-gnu"
GPU_IDS = {"G52": "7212", "G610": "a867", "T860": "860"}
FULL_OCCUPANCY = 2
"""Mesa's figure for a shader within 32 registers, on the G52 and the G610."""


@dataclass(frozen=True)
class Compiled:
    log: str
    """With `listing`, it has the shader's NIR and its machine code."""

    @property
    def summary(self) -> str:
        """Mesa's line of statistics; empty if the shader did not link."""
        match = re.search(r"_COMPUTE shader: (.*)\nlinked$", self.log)
        return match[1] if match else ""

    def statistic(self, name: str) -> float:
        return float(re.findall(rf"([\d.]+) {name}\b", self.summary)[0])


def compile_batch(gpu: str, files: Sequence[Path], listing: bool) -> list[Compiled]:
    debug = "shaderdb,shaders" if listing else "shaderdb"
    variables = {
        "PAN_GPU_ID": GPU_IDS[gpu],
        "BIFROST_MESA_DEBUG": debug,
        "MIDGARD_MESA_DEBUG": debug,
        "MESA_SHADER_CACHE_DISABLE": "true",
        "__EGL_VENDOR_LIBRARY_FILENAMES": str(SYSROOT / "usr/share/glvnd/egl_vendor.d/50_mesa.json"),
    }
    # On an Arm host too, so that the program sees the sysroot's libraries before the host's own.
    emulator = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", str(SYSROOT)]
    emulator += ["-E", f"LD_LIBRARY_PATH={LIBRARIES}:{SYSROOT}/lib/aarch64-linux-gnu"]
    emulator += ["-E", f"LD_PRELOAD={LIBRARIES}/libpanfrost_noop_drm_shim.so"]
    result = subprocess.run(
        [*emulator, ROOT / "build/mali/compile", *files],
        env={"PATH": os.environ["PATH"], **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    start, *logs = re.split(r"^file .*\n", result.stdout, flags=re.MULTILINE)
    if result.returncode != 0 or f"renderer Mali-{gpu} " not in start or len(logs) != len(files):
        raise SystemExit(f"Mesa's compiler for {gpu} failed, with status {result.returncode}:\n{result.stdout[-2000:]}")
    return [Compiled(log.strip()) for log in logs]


def compile_all(gpu: str, sources: Sequence[str], listing: bool = False) -> list[Compiled]:
    workers = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(workers) as pool:
        files = [Path(directory, f"{number}.comp") for number in range(len(sources))]
        for file, source in zip(files, sources, strict=True):
            file.write_text(source, encoding="utf-8")
        batches = list(pool.map(lambda first: compile_batch(gpu, files[first::workers], listing), range(workers)))
    return [batches[number % workers][number // workers] for number in range(len(sources))]

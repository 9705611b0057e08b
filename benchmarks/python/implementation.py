"""A network in a process of its own, which is stopped between its rounds.

Each library's idle threads may then spin as it likes, and take no time from the next.
"""

import multiprocessing
import os
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from peers import aligned, load_without_telemetry
from variant import Job, Variant, seconds_per_call

# The tolerance is relative to the largest output.
TOLERANCE = 1e-4
ROUND_SECONDS = 0.04
# A plain fork would inherit the libraries that have been loaded.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["numpy", "onnx"])


@dataclass(frozen=True)
class Entry:
    module: str
    variant: str
    onnx: Path
    threads: int


class CannotRunError(Exception):
    """The library rejected the network, or its result is wrong."""


def time_calls(variant: Variant, seconds: float) -> list[float]:
    """The time of each call. There is at least one."""
    times = [seconds_per_call(variant, 1)]
    while sum(times) < seconds:
        times.append(seconds_per_call(variant, 1))
    return times


def serve(entry: Entry, parent: Connection) -> None:
    """Sends the time to the first result, then the times of a round whenever asked, or else what went wrong."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-entry.threads :])
    values, expected = (np.load(entry.onnx.with_suffix(f".{end}.npy")) for end in ("input", "output"))
    job = Job(entry.onnx, entry.threads, aligned(values), aligned(np.zeros_like(expected)))
    try:
        build = load_without_telemetry(entry.module).get_network_variants()[entry.variant]
        start = time.perf_counter()
        variant = build(job)
        variant.run()
        times = [time.perf_counter() - start]
        while True:
            error = np.abs(variant.fetch().reshape(expected.shape) - expected).max() / np.abs(expected).max()
            if not error <= TOLERANCE:
                raise CannotRunError(f"its result is off by {error:.1e} of the largest output")
            parent.send(times)
            parent.recv()
            # The other implementations have evicted the caches.
            time_calls(variant, ROUND_SECONDS / 4)
            times = time_calls(variant, ROUND_SECONDS)
    except Exception as failure:  # Each library has exceptions of its own.
        parent.send(str(failure))


class Implementation:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.samples: list[float] = []
        self._pipe, far_end = PROCESSES.Pipe()
        self._process = PROCESSES.Process(target=serve, args=(entry, far_end))
        self._process.start()
        far_end.close()
        (self.first_result,) = self._answer()

    def run_round(self) -> None:
        self._signal(signal.SIGCONT)
        self._pipe.send(None)
        self.samples += self._answer()

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: int) -> None:
        assert self._process.pid
        os.kill(self._process.pid, number)

    def _answer(self) -> list[float]:
        try:
            answer: list[float] | str = self._pipe.recv()
        except EOFError:
            answer = "it crashed"
        if isinstance(answer, str):
            self.close()
            raise CannotRunError(answer)
        self._signal(signal.SIGSTOP)
        return answer

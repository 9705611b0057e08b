"""Signals during a write, and input files that are truncated during a read."""

import os
import signal
import subprocess
import threading
import unittest

import numpy as np
from command_case import TARN, CommandCase
from onnx_writer import model, node, value

OUTPUT_COUNT = 32


class Interruption(CommandCase):
    def signal_during_write(self, number: int, disposition: signal.Handlers) -> int:
        """Sends the signal while the command has temporary files and no outputs, and returns its exit status."""
        names = [f"y{index}" for index in range(OUTPUT_COUNT)]
        nodes = [node("Identity", "x", name) for name in names]
        (self.directory / "m.onnx").write_bytes(model(nodes, [value("x", [1 << 17])], " ".join(names)))
        np.save(self.directory / "in.npy", np.ones(1 << 17, np.float32))
        arguments = [str(TARN), "run", "m.onnx", "-i", "in.npy", "--threads", "2", *(f"-o{name}.npy" for name in names)]

        def set_disposition() -> None:
            signal.signal(number, disposition)

        for _ in range(20):
            with subprocess.Popen(
                arguments, cwd=self.directory, stdout=subprocess.DEVNULL, preexec_fn=set_disposition
            ) as process:
                while process.poll() is None and self.count_files(".tarn-*") == 0:
                    pass
                if process.returncode is None:
                    os.kill(process.pid, signal.SIGSTOP)
                    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                    is_writing = self.count_files("y*") == 0 and self.count_files(".tarn-*") < OUTPUT_COUNT
                    if is_writing:
                        os.kill(process.pid, number)
                    os.kill(process.pid, signal.SIGCONT)
                    if is_writing:
                        return process.wait(timeout=60)
            for path in self.directory.glob("y*"):
                path.unlink()
        raise unittest.SkipTest("the command always finished writing before it was stopped")

    def count_files(self, pattern: str) -> int:
        return len(list(self.directory.glob(pattern)))

    def test_a_signal_leaves_no_file_and_terminates_the_command(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number.name):
                self.assertEqual(self.signal_during_write(number, signal.SIG_DFL), -number)
                self.assertEqual(sorted(path.name for path in self.directory.iterdir()), ["in.npy", "m.onnx"])

    def test_an_ignored_signal_stays_ignored(self) -> None:
        self.assertEqual(self.signal_during_write(signal.SIGHUP, signal.SIG_IGN), 0)
        self.assertEqual((self.count_files("y*"), self.count_files(".tarn-*")), (OUTPUT_COUNT, 0))

    def test_concurrent_truncation_of_an_input_is_not_a_signal(self) -> None:
        path = self.directory / "in.npy"
        np.save(path, np.zeros(1 << 20, np.float32))
        size, is_finished = path.stat().st_size, threading.Event()

        def truncate_repeatedly() -> None:
            while not is_finished.wait(0.0002):
                os.truncate(path, 4096 if path.stat().st_size == size else size)

        thread = threading.Thread(target=truncate_repeatedly)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(is_finished.set)
        for _ in range(30):
            arguments = [str(TARN), "pool", "in.npy", "out.npy", "--global"]
            result = subprocess.run(arguments, cwd=self.directory, capture_output=True, timeout=60, check=False)
            self.assertTrue(result.returncode == 0 or b"truncated" in result.stderr, result)

"""Runs scripts/on-device against the fake adb in this directory. No real adb or device is involved."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

TEST_DIRECTORY = Path(__file__).absolute().parent
REPOSITORY = TEST_DIRECTORY.parent.parent
NOT_RUN_STATUS = 125


class OnDeviceTest(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.root / "bin").mkdir()
        self.emulator = "qemu-aarch64 -cpu cortex-a76"
        self.add_device_command("getprop", "echo arm64-v8a")

    def add_device_command(self, name: str, script: str) -> None:
        (self.root / "bin" / name).write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        (self.root / "bin" / name).chmod(0o755)

    def switch_to_linux(self, cpu: str) -> None:
        (self.root / "bin/getprop").unlink()
        self.add_device_command("uname", f"echo {cpu}")

    def run_on_device(
        self, *arguments: str, expected_status: int = 0, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        fake_adb_variables = {
            "ADB": str(TEST_DIRECTORY / "adb"),
            "DEVICE_ROOT": str(self.root),
            "DEVICE_EMULATOR": self.emulator,
        }
        environment = {**os.environ, "ANDROID_NDK_HOME": "", **fake_adb_variables, **variables}
        command = [str(REPOSITORY / "scripts/on-device"), *arguments]
        result = subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, expected_status, result.stdout + result.stderr)
        return result

    def test_a_linux_board_gets_gles(self) -> None:
        self.switch_to_linux("aarch64")
        self.emulator += f" -L {REPOSITORY}/build/sysroots/gles"
        result = self.run_on_device("board-1", "tests", "--gtest_filter=TensorHandle.AllocateZeroes*/gles")
        self.assertRegex(result.stdout, r"\[       OK \] .*/gles")

    def test_android_without_an_ndk_gets_a_static_program(self) -> None:
        result = self.run_on_device("board-1", "tests", "--gtest_filter=ModelFile.BytesMayHaveAnyAlignment")
        self.assertIn("[  PASSED  ] 1 test.", result.stdout)
        self.assertIn("without GLES", result.stderr)

    def test_arguments_files_and_a_failure_are_forwarded(self) -> None:
        (self.root / "my model").write_text("layers", encoding="utf-8")
        suite = "it's $HOME; *"
        result = self.run_on_device("--push", "my model", "board-1", "benchmark", suite, expected_status=2)
        self.assertIn(f'there is no suite "{suite}"', result.stderr)
        self.assertEqual((self.root / "data/local/tmp/tarn-on-device/my model").read_text(encoding="utf-8"), "layers")

    def test_demo_with_a_variable(self) -> None:
        result = self.run_on_device("--cpu-only", "board-1", "demo", TARN_ISA="neon")
        self.assertTrue(result.stdout.startswith("cpu target: neon\n"), result.stdout)

    def test_reports_errors(self) -> None:
        for arguments, cause in [
            ("board-2 tests", "cannot reach the device board-2"),
            ("board-1 tea", "usage:"),
            ("tests", "usage:"),
            ("--push absent board-1 tests", "There is no absent"),
            ("--ndk bin board-1 tests", "is not an Android NDK"),
        ]:
            with self.subTest(arguments):
                self.assertIn(cause, self.run_on_device(*arguments.split(), expected_status=NOT_RUN_STATUS).stderr)
        self.switch_to_linux("mips")
        self.assertIn("CPU is 'mips'", self.run_on_device("board-1", "tests", expected_status=NOT_RUN_STATUS).stderr)

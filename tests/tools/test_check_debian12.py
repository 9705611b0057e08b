"""CI's check of runtime dependencies must be able to fail."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK_SCRIPT = Path(__file__).parents[2] / ".ci/check_debian12.py"


class CheckDebian12Test(unittest.TestCase):
    def run_check(self, soname: str, symbol_version: str, *link_flags: str) -> str:
        """Returns the findings for a library that imports one symbol of that version from a library of that name."""
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (directory / "provider.cpp").write_text("int value = 1;", encoding="utf-8")
        (directory / "provider.map").write_text(f"{symbol_version} {{ global: value; }};", encoding="utf-8")
        (directory / "user.cpp").write_text("extern int value; int get_value() { return value; }", encoding="utf-8")
        for arguments in (
            ["provider.cpp", "-o", "provider.so", f"-Wl,-soname={soname},--version-script=provider.map"],
            ["user.cpp", "provider.so", "-o", "user.so", *link_flags],
        ):
            subprocess.run(["g++", "-shared", "-fPIC", "-nostdlib", *arguments], cwd=directory, check=True)
        command = [sys.executable, str(CHECK_SCRIPT), "user.so"]
        result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1 if result.stderr else 0)
        return result.stderr

    def test_accepts_the_newest_versions_in_debian_12(self) -> None:
        self.assertEqual(self.run_check("libstdc++.so.6", "GLIBCXX_3.4.30"), "")
        self.assertEqual(self.run_check("libm.so.6", "GLIBC_2.36"), "")

    def test_rejects_newer_and_unknown_versions(self) -> None:
        for soname, symbol_version in [
            ("libstdc++.so.6", "GLIBCXX_3.4.31"),
            ("libstdc++.so.6", "CXXABI_1.3.15"),
            ("libm.so.6", "GLIBC_2.43"),
            ("libc.so.6", "GLIBC_ABI_GNU2_TLS"),
            ("libgcc_s.so.1", "GCC_14.0.0"),
        ]:
            with self.subTest(symbol_version):
                self.assertIn(f"needs the symbol version {symbol_version}", self.run_check(soname, symbol_version))

    def test_rejects_other_libraries_and_search_paths(self) -> None:
        self.assertIn("needs libgomp.so.1", self.run_check("libgomp.so.1", "GCC_3.0"))
        self.assertIn("search path /opt/lib", self.run_check("libm.so.6", "GLIBC_2.2", "-Wl,-rpath=/opt/lib"))

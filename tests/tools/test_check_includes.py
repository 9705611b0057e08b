"""CI's check of includes must be able to fail."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK_SCRIPT = Path(__file__).parents[2] / ".ci/check_includes.py"


class CheckIncludesTest(unittest.TestCase):
    def run_check(self, file: str, header: str) -> str:
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for directory in ("include/tarn", "core", "runtime", "graph", "formats", "cli", "tests"):
            (root / directory).mkdir(parents=True)
        (root / file).write_text(f"#include {header}\n", encoding="utf-8")
        result = subprocess.run([sys.executable, CHECK_SCRIPT, root], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1 if result.stderr else 0)
        return result.stderr

    def test_accepts_allowed_dependencies(self) -> None:
        for file, header in [
            ("graph/a.cpp", '"formats/b.h"'),
            ("cli/a.cpp", '"tarn/b.h"'),
            ("core/a.h", '"tarn/b.h"'),
            ("runtime/a.h", "<EGL/egl.h>"),
        ]:
            self.assertEqual(self.run_check(file, header), "")

    def test_each_rule_is_enforced(self) -> None:
        for file, header, reason in [
            ("core/a.cpp", '"runtime/b.h"', "core may not depend on runtime"),
            ("runtime/a.h", "<graph/b.h>", "runtime may not depend on graph"),
            ("graph/a.cpp", '"cli/b.h"', "graph may not depend on cli"),
            ("formats/a.cpp", '"graph/b.h"', "formats may not depend on graph"),
            ("formats/a.cpp", '"runtime/b.h"', "formats may not depend on runtime"),
            ("cli/a.cpp", '"core/b.h"', "cli may not depend on core"),
            ("cli/a.cpp", '"tests/b.h"', "cli may not depend on tests"),
            ("include/tarn/a.h", '"core/b.h"', "include may not depend on core"),
            ("include/tarn/a.h", "<fp16/fp16.h>", "only the standard library"),
            ("core/a.cpp", '"core/../runtime/b.h"', "relative to the root"),
            ("core/a.cpp", "<thread>", "core may not use threads"),
            ("core/a.cpp", "<GLES3/gl31.h>", "only runtime may call GL"),
        ]:
            with self.subTest(header):
                self.assertIn(reason, self.run_check(file, header))

"""Reads Tarn's version from include/tarn/version.h. As a program, it prints the version."""

import re
from pathlib import Path

HEADER = Path(__file__).absolute().parent.parent / "include/tarn/version.h"

MAJOR, MINOR, PATCH = re.findall(r"(?m)^#define TARN_VERSION_\w+ (\d+)$", HEADER.read_text(encoding="utf-8"))
VERSION = f"{MAJOR}.{MINOR}.{PATCH}"
# Before 1.0, each minor version has its own ABI.
ABI_VERSION = f"{MAJOR}.{MINOR}"

if __name__ == "__main__":
    print(VERSION)

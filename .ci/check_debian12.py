"""Checks that ELF files need nothing newer than Debian 12's runtime libraries. Usage: check_debian12.py FILE...

Running a file on the build machine does not show this, because that machine's loader may find GCC 16's libraries.
"""

import re
import subprocess
import sys
from collections.abc import Iterator

# The newest symbol versions in glibc 2.36 and in GCC 12's libstdc++ and libgcc_s.
MAX_VERSIONS = {
    "GLIBC": (2, 36),
    "GLIBCXX": (3, 4, 30),
    "CXXABI": (1, 3, 13),
    "CXXABI_ARM": (1, 3, 3),
    "GCC": (12, 0, 0),
}
SYSTEM_LIBRARY = r"lib(c|m|gcc_s|stdc\+\+|EGL|GLESv2)\.so\.\d|ld-linux[-\w]*\.so\.\d"


def is_available(symbol_version: str) -> bool:
    match = re.fullmatch(r"(\w+)_([\d.]+)", symbol_version)
    return match is not None and tuple(map(int, match[2].split("."))) <= MAX_VERSIONS.get(match[1], ())


def list_violations(path: str) -> Iterator[str]:
    command = ["readelf", "--wide", "--dynamic", "--version-info", path]
    listing = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    for search_path in re.findall(r"\((?:RPATH|RUNPATH)\).*\[(.*)\]", listing):
        yield f"{path} has the library search path {search_path}"
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", listing):
        if not re.fullmatch(SYSTEM_LIBRARY, library):
            yield f"{path} needs {library}, which is not among the documented dependencies"
    for symbol_version in re.findall(r"Name: (\S+) +Flags:", listing):
        if not is_available(symbol_version):
            yield f"{path} needs the symbol version {symbol_version}, which Debian 12 lacks"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit("\n".join(violation for path in sys.argv[1:] for violation in list_violations(path)) or None)

"""Checks that includes follow ALLOWED_DEPENDENCIES. Usage: check_includes.py [ROOT]"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The top-level directories whose headers each layer may include, besides its own.
ALLOWED_DEPENDENCIES = {
    "include": [],
    "core": ["include"],
    "runtime": ["include", "core"],
    "formats": ["include", "core"],
    "graph": ["include", "core", "runtime", "formats"],
    "cli": ["include"],
}
THREAD_HEADER = (
    r"(p?thread|threads|sched|(shared_)?mutex|condition_variable|future|semaphore|latch|barrier|execution)(\.h)?"
)
GL_HEADER = r"(EGL|GL|GLES\d?|KHR)/.*"


def find_layer(root: Path, header: str) -> str | None:
    """Returns the top-level directory of one of Tarn's headers, or None for any other header."""
    if header.startswith("tarn/"):
        return "include"
    directory = header.split("/")[0]
    return directory if (root / directory).is_dir() else None


def find_violation(root: Path, layer: str, delimiter: str, header: str) -> str | None:
    header_layer = find_layer(root, header)
    if ".." in header or (delimiter == '"' and header_layer is None):
        return "the paths of Tarn's headers must be relative to the root"
    if header_layer not in (None, layer, *ALLOWED_DEPENDENCIES[layer]):
        return f"{layer} may not depend on {header_layer}"
    if layer in ("include", "core") and re.fullmatch(THREAD_HEADER, header):
        return f"{layer} may not use threads"
    if layer != "runtime" and re.fullmatch(GL_HEADER, header):
        return "only runtime may call GL"
    if layer == "include" and header_layer is None and not re.fullmatch(r"\w+", header):
        return "public headers may use only the standard library"
    return None


def list_violations(root: Path) -> Iterator[str]:
    for layer in ALLOWED_DEPENDENCIES:
        for path in sorted([*(root / layer).rglob("*.h"), *(root / layer).rglob("*.cpp")]):
            includes = re.findall(r'(?m)^\s*#\s*include\s*([<"])(.+?)[>"]', path.read_text(encoding="utf-8"))
            for delimiter, header in includes:
                if reason := find_violation(root, layer, delimiter, header):
                    yield f"{path.relative_to(root)} includes {header}, but {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(list_violations(Path(sys.argv[1] if len(sys.argv) > 1 else "."))) or None)

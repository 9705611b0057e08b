"""Checks that no kernel object can leak its instruction set into code that runs on every CPU.

The linker keeps any one copy of an inline function, and static initializers always run. So a kernel
object may have no initializer, and no global symbol but functions that are named after its own instruction set.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The compilers' exception support is the same for every instruction set.
ALLOWED_SYMBOL = re.compile(r"DW\.ref\..*|__clang_call_terminate")


def get_enumerators(enum_name: str) -> list[str]:
    header = Path("core/isa.h").read_text(encoding="utf-8")
    return re.findall(r"\w+", re.findall(rf"enum class {enum_name} \{{(.*?)\}}", header, re.DOTALL)[0].lower())


def make_isa_pattern(path: Path) -> re.Pattern[str]:
    """Matches the object's feature, or else its instruction set, as a name or as an argument such as (tarn::Isa)2."""
    kind, isa = (suffix.removeprefix(".") for suffix in path.suffixes[-3:-1])
    enum_name, name = ("Isa", isa) if kind == "simd" else ("CpuFeature", kind)
    return re.compile(rf"{name}|\(tarn::{enum_name}\){get_enumerators(enum_name).index(name)}\b", re.IGNORECASE)


def list_violations(path: Path) -> Iterator[str]:
    command = ["readelf", "--wide", "--demangle", "--sections", "--symbols", str(path)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "INIT_ARRAY" in listing:
        yield "has a static initializer"
    own_isa = make_isa_pattern(path)
    # The columns are type, binding, visibility with any [notes], section and name.
    symbols = re.findall(r" (\w+) +(GLOBAL|WEAK|UNIQUE) +\w+ +(?:\[.*?\] +)?\d+ (.+)", listing)
    if not symbols:
        yield "defines nothing"
    for kind, binding, name in symbols:
        if not ALLOWED_SYMBOL.fullmatch(name) and not (kind == "FUNC" and own_isa.search(name)):
            yield f"shares the {binding.lower()} symbol {name}"


def main() -> int:
    directory = Path(sys.argv[1]) / "objects"
    kinds = ["simd", *get_enumerators("CpuFeature")]
    objects = sorted(path for kind in kinds for path in directory.rglob(f"*.{kind}.*.o"))
    violations = [f"{path} {violation}" for path in objects for violation in list_violations(path)]
    print(*violations, f"Checked the symbols of {len(objects)} kernel objects.", sep="\n")
    return 1 if violations or not objects else 0


if __name__ == "__main__":
    sys.exit(main())

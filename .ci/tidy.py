"""Runs clang-tidy for scripts/tidy. Usage: tidy.py NATIVE_DATABASE ARM_DATABASE [PATH...]

Parsing the standard headers takes much of clang-tidy's time, so they are precompiled, and each directory is
checked as one translation unit, as it is compiled.
"""

import json
import os
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

SHALLOW_ANALYSIS = ["-Xclang", "-analyzer-config", "-Xclang", "mode=shallow,max-nodes=10000"]
UNANALYZED_DIRECTORIES = ["tests", "benchmarks", "fuzz/functions"]
PRECOMPILED_HEADERS = ["algorithm", "cmath", "filesystem", "format", "functional", "map", "memory", "mutex", "ranges"]
PRECOMPILED_TEST_HEADERS = ["gtest/gtest.h", "random"]
# Precompiling costs about as much as it saves in two units.
MIN_UNITS_TO_PRECOMPILE = 3

Builds = dict[Path, list[tuple[str, ...]]]


@dataclass(frozen=True)
class TranslationUnit:
    files: tuple[Path, ...]
    flags: tuple[str, ...]


def read_database(path: str) -> Builds:
    """Returns the flags of each build of each of Tarn's own files."""
    builds = defaultdict(list)
    for entry in json.loads(Path(path).read_text(encoding="utf-8")):
        file = Path(entry["file"])
        if not file.is_absolute() and file.parts[0] != "build":
            _compiler, _o, _object, _c, *flags, _source = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            builds[file].append(tuple(flag for flag in flags if not flag.startswith(("-O", "-fsanitize"))))
    return dict(sorted(builds.items()))


def is_kernel(file: Path) -> bool:
    """A kernel file has a second suffix, such as .simd.cpp."""
    return len(file.suffixes) > 1


def is_analyzed(file: Path) -> bool:
    return not any(map(file.is_relative_to, UNANALYZED_DIRECTORIES)) and not is_kernel(file)


def can_batch(file: Path) -> bool:
    """The build compiles the other files separately, so they may repeat names such as main."""
    return file.parts[0] not in ("examples", "benchmarks") and file.parent != Path("fuzz")


def group_ordinary_files(builds: Builds) -> list[TranslationUnit]:
    groups = defaultdict(list)
    for file in builds:
        if not is_kernel(file):
            groups[file.parent if can_batch(file) else file].append(file)
    return [TranslationUnit(tuple(files), builds[files[0]][0]) for files in groups.values()]


def plan_units(native_database: str, arm_database: str) -> list[TranslationUnit]:
    native_builds, arm_builds = read_database(native_database), read_database(arm_database)
    arm_only_builds = {file: flags for file, flags in arm_builds.items() if file not in native_builds}
    units = group_ordinary_files(native_builds) + group_ordinary_files(arm_only_builds)

    # Each kernel file is checked for one instruction set, in rotation, so that every vector header is covered.
    kernels = [file for file in native_builds if is_kernel(file)]
    for index, file in enumerate(kernels):
        units.append(TranslationUnit((file,), native_builds[file][index % len(native_builds[file])]))
    # One of the library's kernels covers the NEON header.
    neon_kernel = max(file for file in kernels if file.parts[0] == "core" and file in arm_builds)
    units += [
        TranslationUnit((file,), arm_builds[file][0]) for file in [neon_kernel, *filter(is_kernel, arm_only_builds)]
    ]

    # The largest units start first, so that all cores finish together.
    return sorted(units, key=lambda unit: -len(unit.files))


def precompile_headers(flags: tuple[str, ...], header: Path) -> tuple[str, ...]:
    """Writes and precompiles `header`, and returns the flags that use the result."""
    has_googletest = any("googletest" in flag for flag in flags)
    names = PRECOMPILED_HEADERS + PRECOMPILED_TEST_HEADERS * has_googletest
    header.write_text("".join(f"#include <{name}>\n" for name in names), encoding="utf-8")
    output = f"{header}.pch"
    command = ["clang++-22", "-x", "c++-header", "-fpch-instantiate-templates", *flags, str(header), "-o", output]
    subprocess.run([*command, "-Xclang", "-setup-static-analyzer"], check=True)
    return (*flags, "-include-pch", output)


def add_precompiled_headers(units: list[TranslationUnit], directory: Path) -> list[TranslationUnit]:
    unit_counts = Counter(unit.flags for unit in units if not is_kernel(unit.files[0]))
    new_flags = {
        flags: precompile_headers(flags, directory / f"{index}.h")
        for index, (flags, unit_count) in enumerate(unit_counts.items())
        if unit_count >= MIN_UNITS_TO_PRECOMPILE
    }
    return [replace(unit, flags=new_flags.get(unit.flags, unit.flags)) for unit in units]


def check_unit(unit: TranslationUnit) -> str:
    """Returns the findings."""
    # The analyzer checks included .cpp files only if the main file's name contains UnifiedSource.
    with NamedTemporaryFile("w", prefix="UnifiedSource", suffix=".cpp", dir="build") as batch:
        batch.writelines(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in unit.files)
        batch.flush()
        first_file = unit.files[0]
        main_file = batch.name if len(unit.files) > 1 else str(first_file)
        command = ["clang-tidy-22", "--quiet", "--config-file=.clang-tidy", main_file]
        command += [] if is_analyzed(first_file) else ["--checks=-clang-analyzer-*"]
        command += ["--", *unit.flags, *SHALLOW_ANALYSIS]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else result.stdout + result.stderr or f"clang-tidy failed on {first_file}\n"


def main() -> int:
    native_database, arm_database, *paths = sys.argv[1:]
    units = plan_units(native_database, arm_database)
    if paths:
        units = [unit for unit in units if any(file.is_relative_to(path) for file in unit.files for path in paths)]
    with TemporaryDirectory() as directory, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        findings = "".join(pool.map(check_unit, add_precompiled_headers(units, Path(directory))))
    print(f"{findings}Checked {len({file for unit in units for file in unit.files})} files.")
    return 1 if findings or not units else 0


if __name__ == "__main__":
    sys.exit(main())

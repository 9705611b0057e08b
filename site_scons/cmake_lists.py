"""Fills templates/CMakeLists.txt.in with the files and flags that SCons itself builds with."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import toolchain
from sources import BATCH_FLAGS, KERNEL_TUNING, get_backend_directory, get_kernel_builds, is_cold, is_kernel

EMBEDDED_SHADERS = "core/shaders/embedded.cpp"
# The compiler's own macros select the CPU, because toolchain files spell CMAKE_SYSTEM_PROCESSOR in many ways.
CPU_MACROS = {"aarch64": "__aarch64__", "armv7": "__arm__", "x86_64": "__x86_64__"}


def format_file_list(files: Iterable[Path | str]) -> str:
    return "".join(f"\n    {file}" for file in files)


def format_cpu_section(cpu: str, sources: list[Path]) -> str:
    kernel_groups = defaultdict(list)
    for source in sources:
        for suffix, flags in (get_kernel_builds(cpu, source) or {}).items():
            name = f"{source.suffixes[-2].removeprefix('.')}_{suffix.removeprefix('.')}"
            kernel_groups[name, " ".join(KERNEL_TUNING + flags)].append(source)
    commands = [
        f"set(tarn_gcc_flags {' '.join(toolchain.get_gcc_flags(cpu))})",
        f"set(tarn_link_flags {' '.join(toolchain.get_link_flags(cpu))})",
    ]
    for (name, flag_text), files in kernel_groups.items():
        commands.append(f"tarn_add_objects({name} FLAGS {flag_text} SOURCES{format_file_list(files)})")
    return "".join(f"  {command}\n" for command in commands)


def format_cpu_sections(sources: list[Path]) -> str:
    checks = [f'check_cxx_symbol_exists({macro} "" TARN_IS_{cpu})\n' for cpu, macro in CPU_MACROS.items()]
    branches = [f"if(TARN_IS_{cpu})\n{format_cpu_section(cpu, sources)}" for cpu in CPU_MACROS]
    default_branch = f"()\n{format_cpu_section('other', sources)}endif()"
    return "".join(checks) + "else".join([*branches, default_branch])


def get_cmake_substitutions(sources: list[Path]) -> dict[str, str]:
    groups = defaultdict(list)
    for source in sources:
        if not is_kernel(source):
            groups[get_backend_directory(source) or ("cold" if is_cold(source) else "hot")].append(source)
    return {
        "@VERSION@": "$VERSION",
        "@ABI_VERSION@": "$ABI_VERSION",
        "@GCC_VERSION@": str(toolchain.GCC_VERSION),
        "@CLANG_VERSION@": str(toolchain.MIN_CLANG_VERSION),
        "@STANDARD@": str(toolchain.STANDARD),
        "@PUBLIC_HEADER_STANDARD@": str(toolchain.PUBLIC_HEADER_STANDARD),
        "@DEFINES@": " ".join([*toolchain.NAMESPACE_DEFINES, "NDEBUG"]),
        "@FLAGS@": " ".join([toolchain.OPTIMIZE, *toolchain.CODE_FLAGS, *toolchain.DISABLED_WARNINGS]),
        "@ANDROID_GL@": " ".join(toolchain.GL_LIBRARIES["android"]),
        "@LINUX_GL@": " ".join(toolchain.GL_LIBRARIES["linux"]),
        "@CPU_SECTIONS@": format_cpu_sections(sources),
        "@BATCH_FLAGS@": " ".join(BATCH_FLAGS),
        "@FOR_SIZE@": toolchain.OPTIMIZE_FOR_SIZE,
        "@GCC_FOR_SIZE@": " ".join(toolchain.GCC_DISABLED_WARNINGS_FOR_SIZE),
        "@HOT@": format_file_list(groups["hot"]),
        "@COLD@": format_file_list(groups["cold"]),
        "@GLES@": format_file_list([EMBEDDED_SHADERS, *groups["gles"]]),
        "@NO_GLES@": format_file_list(groups["no_gles"]),
    }

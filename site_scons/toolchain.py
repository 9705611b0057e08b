"""Maps the build options to a compiler and its flags. The source archive's CMakeLists.txt uses the same flags."""

import os
import platform
import shlex
import subprocess
from pathlib import Path

from SCons.Environment import Environment

GCC_VERSION = 16
CLANG = "clang++-22"
# The Android NDK sets this minimum.
MIN_CLANG_VERSION = 21
# scripts/get-gcc unpacks compilers into this directory.
TOOLCHAINS = Path(__file__).absolute().parent.parent / "build/toolchains"

TRIPLES = {"aarch64": "aarch64-linux-gnu", "armv7": "arm-linux-gnueabihf", "x86_64": "x86_64-linux-gnu"}
ANDROID_TRIPLES = {
    "aarch64": "aarch64-linux-android",
    "armv7": "armv7a-linux-androideabi",
    "x86_64": "x86_64-linux-android",
}
# This is the first API level with OpenGL ES 3.1.
ANDROID_API = 21
GL_LIBRARIES = {"linux": ["EGL", "GLESv2"], "android": ["EGL", "GLESv3"]}
SANITIZERS = {"address": "address,undefined", "thread": "thread"}
# Vector kernels keep only the address checks. The other checks scalarize vectors or spill them to memory, and take
# minutes to compile.
SANITIZED_KERNEL_FLAGS = ["-fno-sanitize=undefined", "-fno-sanitize-address-use-after-scope"]
GCC_OUTLINE_CHECKS = ["--param=asan-instrumentation-with-call-threshold=0"]

STANDARD = 23
PUBLIC_HEADER_STANDARD = 20
OPTIMIZE = "-O2"
OPTIMIZE_FOR_SIZE = "-Os"
CODE_FLAGS = ["-fPIC", "-pthread", "-fvisibility=hidden", "-fvisibility-inlines-hidden"]
# Tarn's copy of each header-only library gets its own namespace, so that it cannot clash with an application's copy.
NAMESPACE_DEFINES = [f"{name}=tarn_{name}" for name in ("flatbuffers", "protozero")]
DISABLED_WARNINGS = ["-Wno-psabi"]
# The value is in kilobytes. With the default, g++ spends much of a large file's compile time in garbage collection.
GCC_HEAP_SIZE = "--param=ggc-min-heapsize=700000"
# With -Os, g++ reports the payload of a std::optional as uninitialized. Sanitizer builds keep the warning.
GCC_DISABLED_WARNINGS_FOR_SIZE = ["-Wno-maybe-uninitialized"]


def get_target_cpu(env: Environment) -> str:
    return platform.machine().replace("armv7l", "armv7") if env["arch"] == "native" else str(env["arch"])


def get_target_system(env: Environment) -> str:
    return "android" if env["ndk"] else "linux"


def get_gcc_flags(cpu: str) -> list[str]:
    """Returns the flags that clang does not accept.

    Without -fno-tree-ter, g++ reorders an unrolled loop to finish one register at a time, which scatters the loads and
    causes spills. Without -mfp16-format, it hides NEON's half-precision conversions.
    """
    return ["-fno-tree-ter"] + ["-mfp16-format=ieee"] * (cpu == "armv7") + [GCC_HEAP_SIZE]


def get_link_flags(cpu: str) -> list[str]:
    """Android devices may have 16 KiB pages, and some aarch64 Linux kernels have 64 KiB pages."""
    return ["-pthread", f"-Wl,-z,max-page-size={65536 if cpu == 'aarch64' else 16384}"]


def get_build_directory(env: Environment) -> str:
    """Returns a path such as build/aarch64-clang. Options that affect only linking share one directory."""
    suffixes = {
        "android": env["ndk"],
        "clang": env["compiler"] == "clang" and not env["ndk"],
        "debug": env["debug"],
        env["sanitize"]: env["sanitize"] != "none",
        env["isa"]: env["isa"] != "all",
    }
    return "build/" + "-".join([env["arch"], *(suffix for suffix, is_present in suffixes.items() if is_present)])


def query_compiler(env: Environment, compiler: str, option: str) -> str:
    """Returns what the compiler prints for the option, or an empty string if the compiler is missing."""
    try:
        command = [*shlex.split(compiler), option]
        return subprocess.run(command, env=env["ENV"], capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return ""


def require_compiler(env: Environment, compiler: str, family: str) -> None:
    min_version, remedy = {
        "gcc": (GCC_VERSION, f"Run scripts/get-gcc {env['arch']}"),
        "clang": (MIN_CLANG_VERSION, f"Install {CLANG.replace('++', '')}"),
    }[family]
    version = query_compiler(env, compiler, "-dumpversion").split(".")[0]
    if not version.isdigit() or int(version) < min_version:
        found = f"is version {version}" if version else "was not found"
        env.Exit(f"Tarn needs {family} {min_version} or later, but {compiler} {found}. {remedy}, or set CXX.")


def get_tool_prefix(env: Environment) -> str:
    return "" if env["arch"] == "native" else f"{TRIPLES[env['arch']]}-"


def get_clang_flags(env: Environment) -> list[str]:
    """Returns the compile and link flags that give clang GCC's target and standard library."""
    gcc = f"{get_tool_prefix(env)}g++"
    require_compiler(env, gcc, "gcc")
    gcc_directory = Path(query_compiler(env, gcc, "-print-libgcc-file-name")).resolve().parent
    target = [] if env["arch"] == "native" else [f"--target={TRIPLES[env['arch']]}"]
    return [*target, f"--gcc-install-dir={gcc_directory}"]


def find_system_runtime(env: Environment) -> list[Path]:
    """Returns the target Debian's own libstdc++ and libgcc_s, or an empty list for any other system."""
    triple = TRIPLES.get(get_target_cpu(env))
    if not triple or env["ndk"] or env["sanitize"] != "none":
        return []
    for directory in (TOOLCHAINS / triple / "usr" / triple / "lib", Path("/usr/lib") / triple):
        # A newer libstdc++ may be installed beside the distribution's, and own the libstdc++.so.6 link.
        libraries = sorted(directory.glob("libstdc++.so.6.0.[0-9][0-9]"))
        if libraries:
            return [libraries[0], *directory.glob("libgcc_s.so.1")]
    return []


def configure_ndk(env: Environment) -> None:
    tools = Path(env["ndk"]).expanduser().absolute() / "toolchains/llvm/prebuilt/linux-x86_64/bin"
    if not (tools / "clang++").exists():
        env.Exit(f"ndk={env['ndk']} is not an Android NDK for Linux: there is no {tools}/clang++")
    if int(query_compiler(env, f"'{tools}/clang++'", "-dumpversion").split(".")[0] or 0) < MIN_CLANG_VERSION:
        env.Exit(f"ndk={env['ndk']} is too old: Tarn needs NDK r30 or later, which has clang {MIN_CLANG_VERSION}")
    target = f"--target={ANDROID_TRIPLES[get_target_cpu(env)]}{ANDROID_API}"
    env.Replace(compiler="clang", CXX=f"{tools}/clang++", AR=f"{tools}/llvm-ar", RANLIB=f"{tools}/llvm-ranlib")
    # The header-only libraries come from the host, after all of the NDK's own headers.
    env.Append(CCFLAGS=[target, "-idirafter", "/usr/include"], LINKFLAGS=[target, "-static-libstdc++"])


def configure_linux_compiler(env: Environment) -> None:
    env.PrependENVPath("PATH", str(TOOLCHAINS / "bin"), delete_existing=False)
    prefix = get_tool_prefix(env)
    compiler = os.environ.get("CXX", CLANG if env["compiler"] == "clang" else f"{prefix}g++")
    require_compiler(env, compiler, env["compiler"])
    env.Replace(CXX=compiler, AR=f"{prefix}ar", RANLIB=f"{prefix}ranlib")
    if env["compiler"] == "clang":
        flags = get_clang_flags(env)
        env.Append(CCFLAGS=flags, LINKFLAGS=flags)


def configure_toolchain(env: Environment) -> None:
    (configure_ndk if env["ndk"] else configure_linux_compiler)(env)
    cpu = get_target_cpu(env)
    is_gcc = env["compiler"] == "gcc"
    sanitizers = SANITIZERS.get(env["sanitize"])
    has_assertions = env["debug"] or sanitizers
    size_optimization = [OPTIMIZE_FOR_SIZE, *GCC_DISABLED_WARNINGS_FOR_SIZE * is_gcc]
    env.Replace(
        LINK="$CXX",
        KERNEL_FLAGS=[],
        STATIC_AND_SHARED_OBJECTS_ARE_THE_SAME=True,
        GL_LIBS=GL_LIBRARIES[get_target_system(env)] if env["gles"] else [],
        OPTIMIZE=["-Og"] if has_assertions else [OPTIMIZE],
        OPTIMIZE_FOR_SIZE=["-Og"] if has_assertions else size_optimization,
        # This level is for code whose compile time matters more than its speed.
        OPTIMIZE_LIGHTLY=["-Og" if has_assertions else "-O1"],
    )
    env.Append(
        CPPPATH=["#include", "#"],
        CPPDEFINES=[*NAMESPACE_DEFINES, "_GLIBCXX_ASSERTIONS" if has_assertions else "NDEBUG"],
        CXXFLAGS=[f"-std=c++{STANDARD}", "-Wall", "-Wextra", "-Wshadow", *DISABLED_WARNINGS],
        CCFLAGS=[*CODE_FLAGS, "$OPTIMIZE"],
        LINKFLAGS=get_link_flags(cpu),
    )
    if env["werror"]:
        env.Append(CXXFLAGS=["-Werror"])
    if is_gcc:
        env.Append(CCFLAGS=get_gcc_flags(cpu))
    if env["isa"] != "all" and cpu == "x86_64":
        env.Append(CPPDEFINES=[f"TARN_ONLY_ISA={env['isa'].title()}"])
    if env["gl_folder"]:
        # The device provides the dependencies of its GL libraries.
        env.Append(LIBPATH=[env.Dir("$gl_folder")], LINKFLAGS=["-Wl,--allow-shlib-undefined"])
    if sanitizers:
        env.Append(CCFLAGS=[f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-g1"])
        env.Append(LINKFLAGS=[f"-fsanitize={sanitizers}"])
    if env["sanitize"] == "address":
        env.Append(KERNEL_FLAGS=SANITIZED_KERNEL_FLAGS + GCC_OUTLINE_CHECKS * is_gcc)
    if env["debug"]:
        env.Append(CCFLAGS=["-g"])

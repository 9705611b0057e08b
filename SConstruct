"""Tarn's build. `scons --help` lists the options and targets. Sources are found by directory, never listed."""

import os
from pathlib import Path

from archives import add_binary_archive, add_source_archive
from installation import Products, add_install
from sources import KERNEL_TARGETS, compile_directories, compile_library, compile_tests, precompile_headers
from toolchain import configure_toolchain, find_system_runtime, get_build_directory
from version import ABI_VERSION, VERSION

TARGETS = """Targets:
  library, command      libtarn.a and libtarn.so; the tarn command (these are the default)
  examples, tests, benchmarks, fuzzers
  install               the headers, libraries, pkg-config and CMake files and command, under `prefix`
  compile_commands      compile_commands.json, in the build directory
  package               a binary and a source archive, in the build directory; package-source makes only the latter
"""

HAS_CCACHE = "ccache" in os.environ["PATH"]
# Editors need one compile command per file.
BATCH = not HAS_CCACHE and "compile_commands" not in COMMAND_LINE_TARGETS
X86_ISAS = KERNEL_TARGETS["simd"]["x86_64"]
options = Variables()
options.AddVariables(
    EnumVariable("arch", "the CPU to build for", "native", ["native", "aarch64", "armv7", "x86_64"]),
    EnumVariable("compiler", "the compiler family; CXX in the environment names one", "gcc", ["gcc", "clang"]),
    BoolVariable("gles", "build the OpenGL ES backend", True),
    BoolVariable("debug", "build with symbols, assertions and little optimization", False),
    EnumVariable("sanitize", "address adds UBSan too", "none", ["none", "address", "thread"]),
    BoolVariable("werror", "treat warnings as errors", False),
    BoolVariable("precompile", "precompile common headers, which is faster but defeats ccache", not HAS_CCACHE),
    BoolVariable("batch", "compile each directory as one unit: faster from clean, slower after an edit", BATCH),
    EnumVariable("isa", "on x86-64, the only instruction set to build", "all", ["all", *X86_ISAS]),
    ("only_tests", "build only the test files in which this regular expression matches", ""),
    BoolVariable("static", "link programs statically, to run on any system; it needs gles=0", False),
    ("gl_folder", "the directory of the target's EGL and GLES libraries, for a cross build", ""),
    ("ndk", "an Android NDK, to build programs for Android with", ""),
    ("cache", "a directory in which several checkouts share their objects", ""),
    ("prefix", "where `scons install` puts Tarn", "/usr/local"),
)
DefaultEnvironment(tools=[])
TOOLS = ["g++", "gcc", "gnulink", "ar", "textfile", "install", "compilation_db"]
env = Environment(variables=options, ENV=os.environ, tools=TOOLS, VERSION=VERSION, ABI_VERSION=ABI_VERSION)
Help(TARGETS + options.GenerateHelpText(env))
if options.UnknownVariables():
    Exit(f"unknown option {', '.join(options.UnknownVariables())}: see scons --help")
if env["static"] and env["gles"]:
    Exit("static=1 needs gles=0, because GL drivers are shared libraries")
SetOption("num_jobs", len(os.sched_getaffinity(0)))

BUILD = env["BUILD"] = get_build_directory(env)
Path(BUILD).mkdir(parents=True, exist_ok=True)
SConsignFile(f"{BUILD}/.sconsign")
configure_toolchain(env)
if env["cache"]:
    env.CacheDir(env["cache"])
Alias("compile_commands", env.CompilationDatabase(f"{BUILD}/compile_commands.json"))

hot = precompile_headers(env, "hot")
cold = precompile_headers(env.Clone(OPTIMIZE=env["OPTIMIZE_FOR_SIZE"]), "cold")
library_objects = compile_library(hot, cold)
shaders = SConscript("core/shaders/SConscript", exports=["env", "BUILD"])
if env["gles"]:
    library_objects += shaders
static_library = env.StaticLibrary(f"{BUILD}/lib/tarn", library_objects)

# Installed files must load where the system's C++ runtime is older than the compiler's. The command links its own copy.
# The shared library takes from the static copy only the functions that the system's lacks, so that it shares one
# allocator and one exception runtime with the application.
system_runtime = [File(str(path)) for path in find_system_runtime(env)]
portable_link_flags = ["-static-libstdc++", "-static-libgcc"] if system_runtime else []

EXPORTS = File("site_scons/templates/exports.map")
shared = env.Clone(LIBS=[*env["GL_LIBS"], *system_runtime], SHLIBVERSION="$VERSION", SONAME="libtarn.so.$ABI_VERSION")
shared.Append(LINKFLAGS=[f"-Wl,--version-script={EXPORTS}", "-Wl,--gc-sections", *portable_link_flags])
shared.Append(LINKFLAGS=["-Wl,--no-undefined"] * (env["sanitize"] == "none"))
shared_library = shared.SharedLibrary(f"{BUILD}/lib/tarn", library_objects)
Depends(shared_library, EXPORTS)
Default(Alias("library", [static_library, shared_library]))

programs = hot.Clone(LIBS=[static_library, *env["GL_LIBS"]])
programs.Append(LINKFLAGS=["-static"] * env["static"])
lightly_optimized = programs.Clone(OPTIMIZE=env["OPTIMIZE_LIGHTLY"])

command_objects = compile_directories(lightly_optimized, "cli", allow_batches=True)
command = programs.Program(f"{BUILD}/bin/tarn", command_objects, LINKFLAGS=programs["LINKFLAGS"] + portable_link_flags)
Default(Alias("command", command))

for example in compile_directories(programs, "examples"):
    Alias("examples", programs.Program(f"{BUILD}/examples/{Path(example.name).stem}", example))

# googletest is compiled from its sources, so that cross builds have it too.
GOOGLETEST = "/usr/src/googletest/googletest"
tests = lightly_optimized.Clone()
# The tests inject allocation failures into calloc.
tests.Append(LINKFLAGS=["-Wl,--wrap=calloc"])
tests.Append(CCFLAGS=["-isystem", f"{GOOGLETEST}/include"])
googletest, test_main = (
    tests.Object(f"{BUILD}/objects/{file}.o", f"{GOOGLETEST}/src/{file}.cc", CPPPATH=[GOOGLETEST], OPTIMIZE=["-O0"])
    for file in ("gtest-all", "gtest_main")
)
tests = precompile_headers(tests, "tests", ["filesystem", "gtest/gtest.h", "random"])
test_objects = [*compile_tests(tests), googletest]
Alias("tests", tests.Program(f"{BUILD}/bin/tarn-tests", [*test_objects, test_main]))

if any(target.startswith(("benchmarks", "compile_commands")) for target in COMMAND_LINE_TARGETS):
    SConscript("benchmarks/SConscript", exports=["programs", "BUILD"])

if any("fuzz" in target or target == "compile_commands" for target in COMMAND_LINE_TARGETS):
    SConscript("fuzz/SConscript", exports=["programs", "tests", "test_objects", "BUILD"])

products = Products(static_library[0], shared_library[0], command[0])
if "install" in COMMAND_LINE_TARGETS:
    Alias("install", add_install(shared, products))
if any(target.startswith("package") for target in COMMAND_LINE_TARGETS):
    source_archive = Alias("package-source", add_source_archive(env, shaders[0].sources[0]))
    Alias("package", [source_archive, add_binary_archive(env, products)])

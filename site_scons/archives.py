"""The binary and source archives of `scons package`."""

import gzip
import io
import os
import tarfile
from pathlib import Path
from typing import TypeAlias

from cmake_lists import EMBEDDED_SHADERS, get_cmake_substitutions
from installation import Products, get_installed_files
from SCons.Environment import Environment
from SCons.Node import Node
from sources import LIBRARY_DIRECTORIES, find_files
from toolchain import get_target_cpu, get_target_system

# The Debian package of each header-only dependency, and the library's headers in /usr/include.
LIBRARY_DEPENDENCIES = {
    "libfp16-dev": ["fp16.h", "fp16/*.h"],
    "libprotozero-dev": ["protozero/*.hpp"],
    "libflatbuffers-dev": ["flatbuffers/*.h"],
}
COMMAND_DEPENDENCIES = ["libcli11-dev", "libstb-dev", "nlohmann-json3-dev"]

# An archive member is a file, or the target of a symbolic link.
Member: TypeAlias = Node | str


def get_license_files(env: Environment, packages: list[str]) -> dict[str, Node]:
    files = {f"licenses/{package}": f"/usr/share/doc/{package}/copyright" for package in packages}
    # Debian's copyright files only refer to the Apache license.
    files |= {"licenses/Apache-2.0": "/usr/share/common-licenses/Apache-2.0", "LICENSE": "#LICENSE"}
    return {relative_path: env.File(file) for relative_path, file in files.items()}


def write_archive(target: list[Node], source: list[Node], env: Environment) -> None:
    """The output is reproducible, so that users can pin the archive's hash."""
    path = Path(target[0].abspath)
    with gzip.GzipFile(path, "wb", mtime=0) as compressed, tarfile.open(fileobj=compressed, mode="w") as archive:
        for relative_path, member in sorted(env["MEMBERS"].items()):
            entry = tarfile.TarInfo(f"{path.name.removesuffix('.tar.gz')}/{relative_path}")
            if isinstance(member, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, member
                archive.addfile(entry)
            else:
                content = Path(member.abspath).read_bytes()
                entry.size, entry.mode = len(content), 0o755 if os.access(member.abspath, os.X_OK) else 0o644
                archive.addfile(entry, io.BytesIO(content))


def add_archive(env: Environment, kind: str, members: dict[str, Member]) -> list[Node]:
    files = [member for member in members.values() if not isinstance(member, str)]
    action = env.Action(write_archive, "packing $TARGET")
    member_paths = env.Value(sorted(members), name=f"{kind} archive")
    archive: list[Node] = env.Command(
        f"$BUILD/tarn-${{VERSION}}-{kind}.tar.gz", [*files, member_paths], action, MEMBERS=members
    )
    return archive


def add_binary_archive(env: Environment, products: Products) -> list[Node]:
    library = products.shared_library
    members = {
        # pkg-config expands this, so the archive works wherever it is unpacked.
        **get_installed_files(env, products, "$${pcfiledir}/../..", "$BUILD/package"),
        **get_license_files(env, [*LIBRARY_DEPENDENCIES, *COMMAND_DEPENDENCIES]),
        f"lib/{library.name}": library,
        **dict.fromkeys(["lib/libtarn.so", env.subst("lib/libtarn.so.$ABI_VERSION")], library.name),
    }
    return add_archive(
        env, f"{get_target_system(env)}-{get_target_cpu(env)}{'' if env['gles'] else '-nogles'}", members
    )


def add_source_archive(env: Environment, embedded_shaders: Node) -> list[Node]:
    sources = find_files(env, LIBRARY_DIRECTORIES, "*.cpp")
    project_files = [
        *sources,
        *find_files(env, ["include", *LIBRARY_DIRECTORIES], "*.h"),
        *find_files(env, ["docs"], "*.*"),
    ]
    members = {str(file): env.File(f"#{file}") for file in [*project_files, "README.md", "CHANGELOG.md"]}
    for patterns in LIBRARY_DEPENDENCIES.values():
        for pattern in patterns:
            for header in Path("/usr/include").glob(pattern):
                members[f"third_party/{header.relative_to('/usr/include')}"] = env.File(str(header))
    template = "#site_scons/templates/CMakeLists.txt.in"
    members |= {
        "CMakeLists.txt": env.Substfile(
            "$BUILD/package/CMakeLists.txt", template, SUBST_DICT=get_cmake_substitutions(sources)
        )[0],
        "exports.map": env.File("#site_scons/templates/exports.map"),
        EMBEDDED_SHADERS: embedded_shaders,
    }
    return add_archive(env, "source", members | get_license_files(env, [*LIBRARY_DEPENDENCIES]))

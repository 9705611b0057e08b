"""What `scons install` puts under the prefix. The binary archive holds the same files."""

from dataclasses import dataclass
from pathlib import Path

from SCons.Environment import Environment
from SCons.Node import Node

TEMPLATES = {
    "tarn.pc": "lib/pkgconfig",
    "tarn-config.cmake": "lib/cmake/tarn",
    "tarn-config-version.cmake": "lib/cmake/tarn",
}


@dataclass(frozen=True)
class Products:
    static_library: Node
    shared_library: Node
    command: Node


def get_installed_files(env: Environment, products: Products, prefix: str, work_directory: str) -> dict[str, Node]:
    """Returns the files by path under the prefix, except the shared library. Templates expand into work_directory."""
    values = {
        "@PREFIX@": prefix,
        "@VERSION@": "$VERSION",
        "@ABI_VERSION@": "$ABI_VERSION",
        "@SYSTEM_LIBS@": " ".join([*(f"-l{name}" for name in env["GL_LIBS"]), "-pthread"]),
    }
    files = {f"include/tarn/{header.name}": header for header in env.Glob("#include/tarn/*.h")}
    files |= {"lib/libtarn.a": products.static_library, "bin/tarn": products.command}
    for name, directory in TEMPLATES.items():
        template = f"#site_scons/templates/{name}.in"
        files[f"{directory}/{name}"] = env.Substfile(f"{work_directory}/{name}", template, SUBST_DICT=values)[0]
    return files


def add_install(env: Environment, products: Products) -> list[Node]:
    prefix = Path(env["prefix"]).expanduser().absolute()
    files = get_installed_files(env, products, str(prefix).replace(" ", "\\ "), "$BUILD/install")
    copies = [env.InstallAs(f"{prefix}/{relative_path}", file) for relative_path, file in files.items()]
    return [*copies, env.InstallVersionedLib(f"{prefix}/lib", products.shared_library)]

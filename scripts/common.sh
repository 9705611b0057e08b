# shellcheck shell=bash
# Shared by the scripts, which source it. It changes to the repository's root directory.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# scripts/get-gcc puts compilers here.
TOOLCHAINS=build/toolchains
export PATH=$PWD/$TOOLCHAINS/bin:$PATH
# shellcheck disable=SC2034  # The scripts read it.
declare -A TRIPLES=([aarch64]=aarch64-linux-gnu [armv7]=arm-linux-gnueabihf [x86_64]=x86_64-linux-gnu)

# Installs the listed Debian packages that are missing.
require_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. Tarn needs the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One unreachable source fails the update, though Debian's own lists may be fine.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >/dev/null
}

# The dependencies of the library and the command. Mesa runs GLES without a GPU, and g++ brings the C library's headers
# and binutils.
BUILD_PACKAGES=(g++ scons pkgconf glslang-tools libfp16-dev libcli11-dev libstb-dev libprotozero-dev
  libflatbuffers-dev nlohmann-json3-dev libegl-dev libgles-dev libegl-mesa0 libgl1-mesa-dri)
# python-matplotlib-data provides a photograph.
TEST_PACKAGES=(googletest libonnx-testdata python3-numpy python3-pil python-matplotlib-data)
# shellcheck disable=SC2034  # The scripts read it.
BENCHMARK_PACKAGES=(libbenchmark-dev libdnnl-dev libxnnpack-dev libpthreadpool-dev)

# Provides GCC 16 for the host, the build's dependencies and any further packages: require_build_tools [PACKAGE...]
# shellcheck disable=SC2120
require_build_tools() {
  require_packages "${BUILD_PACKAGES[@]}" "$@" && scripts/get-gcc native
}

require_test_tools() { require_build_tools "${TEST_PACKAGES[@]}"; }

ARM64_GLES=build/sysroots/gles
# shellcheck disable=SC2034  # The scripts read it.
ARM64_LIBRARIES=usr/lib/aarch64-linux-gnu

# Unpacks Debian 12's arm64 EGL and GLES to link against, with Mesa's software renderer for runs under qemu.
require_arm64_gles() {
  scripts/unpack-packages arm64 bookworm "$ARM64_GLES" \
    libegl1 libgles2 libegl-mesa0 libgl1-mesa-dri libegl-dev libgles-dev
}

# Runs a googletest command as one shard per core, and prints the reports in shard order.
run_sharded() {
  local shard_count log_directory shard status=0 pids=()
  shard_count=$(nproc)
  log_directory=$(mktemp --directory)
  for ((shard = 0; shard < shard_count; ++shard)); do
    GTEST_BRIEF=1 GTEST_TOTAL_SHARDS=$shard_count GTEST_SHARD_INDEX=$shard "$@" >"$log_directory/$shard" 2>&1 &
    pids+=($!)
  done
  # Background jobs ignore Ctrl-C.
  trap 'kill "${pids[@]}" 2>/dev/null' INT
  for shard in "${!pids[@]}"; do
    wait "${pids[shard]}" || status=1
    cat "$log_directory/$shard"
  done
  trap - INT
  rm -r "$log_directory"
  return "$status"
}

# Tests the tarn command at this path. Only Debian's own Python can import Debian's NumPy.
test_command() {
  TARN=$1 /usr/bin/python3 -m unittest discover --start-directory tests/cli
}

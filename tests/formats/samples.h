#pragma once

#include <filesystem>

namespace tarn::test {

// The test program is in build/NAME/bin.
inline std::filesystem::path get_samples_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../../../tests/formats/samples";
}

}  // namespace tarn::test

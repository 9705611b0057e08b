#include "formats/external_data.h"

#include <cstdlib>
#include <memory>

#include "core/model_limits.h"
#include "formats/input_file.h"

namespace tarn::formats {
namespace {

constexpr std::uint64_t kMaxTotalBytes = std::uint64_t{4} << 30;
// Constants may share bytes, but a small file must not exhaust memory that way.
constexpr std::uint64_t kMaxReuse = 8;

// Follows every symbolic link.
std::string get_canonical_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), &std::free);
  if (!resolved) throw_read_error();
  return resolved.get();
}

// The result is empty, or ends in a slash.
std::string get_directory(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

std::string ExternalDataReader::resolve_location(const std::string& location) const {
  if (model_path_.empty())
    throw_invalid_argument("a model in memory has no directory; load it from a path, or save it as one file");
  if (location.empty() || location.contains('\0')) throw_invalid_argument("the location is not a file name");
  if (location.starts_with('/') || ("/" + location + "/").contains("/../")) {
    throw_invalid_argument("it is outside the model's directory");
  }
  const std::string directory = get_directory(model_path_);
  std::string path = get_canonical_path(directory + location);
  // Download caches make both the model and its weights links into one other directory.
  const bool is_beside_link_target = get_directory(path) == get_directory(get_canonical_path(model_path_));
  std::string canonical_directory = get_canonical_path(directory + ".");
  if (!canonical_directory.ends_with('/')) canonical_directory += '/';
  if (!is_beside_link_target && !path.starts_with(canonical_directory))
    throw_invalid_argument("it is a link that leads outside the model's directory");
  return path;
}

ConstantData ExternalDataReader::read(const std::string& location, std::uint64_t offset, std::uint64_t byte_count) {
  return run_with_path_context("the external data file " + quote_name(location), [&] {
    const std::string path = resolve_location(location);
    const InputFile file(path);
    if (offset > file.size() || byte_count > file.size() - offset) {
      throw_invalid_argument("it is truncated: it has {} bytes, but a constant needs {} from offset {}", file.size(),
                             byte_count, offset);
    }
    bytes_read_[path] += byte_count;
    if (bytes_read_[path] / kMaxReuse > file.size()) {
      throw_error(StatusCode::Unsupported, "the model reads more than {} times the file's size from it", kMaxReuse);
    }
    check_limit(total_bytes_ += byte_count, kMaxTotalBytes, "bytes of external data");
    const SharedBytes range = file.read(offset, byte_count);
    return range.share(range.bytes);
  });
}

}  // namespace tarn::formats

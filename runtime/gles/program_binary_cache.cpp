#include "runtime/gles/program_binary_cache.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <utility>

#include "core/format.h"

namespace tarn {
namespace {

// Larger files are treated as corrupt. Program binaries are far smaller.
constexpr std::uintmax_t kMaxFileBytes = std::uintmax_t{16} << 20;

// A cache file is this header followed by the binary.
struct FileHeader {
  std::uint64_t checksum = 0;
  std::uint64_t format = 0;
};

using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

// Returns the 64-bit FNV-1a hash. std::hash has 32 bits on Armv7, and may differ between builds.
std::uint64_t compute_hash(std::initializer_list<std::string_view> parts) {
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto mix = [&](std::uint64_t value) { hash = (hash ^ value) * 0x100000001b3; };
  for (const std::string_view part : parts) {
    for (const char byte : part) mix(static_cast<unsigned char>(byte));
    mix(part.size());
  }
  return hash;
}

}  // namespace

ProgramBinaryCache::ProgramBinaryCache(std::string directory, const Driver& driver)
    : directory_(std::move(directory)), renderer_(driver.renderer), driver_id_(driver.vendor + '\n' + driver.version) {}

std::optional<ProgramBinary> ProgramBinaryCache::load(std::string_view variant, std::string_view source) const {
  const std::string path = get_file_path(variant);
  std::error_code error;
  // file_size() fails for anything but a regular file, so fopen() cannot block on a FIFO.
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error || size <= sizeof(FileHeader) || size > kMaxFileBytes) return std::nullopt;
  FileHeader header;
  ProgramBinary binary{.bytes = std::string(static_cast<std::size_t>(size) - sizeof(FileHeader), '\0')};
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file || std::fread(&header, sizeof(header), 1, file.get()) != 1 ||
      std::fread(binary.bytes.data(), binary.bytes.size(), 1, file.get()) != 1) {
    return std::nullopt;
  }
  binary.format = static_cast<std::uint32_t>(header.format);
  if (header.format != binary.format || header.checksum != compute_checksum(source, binary)) return std::nullopt;
  return binary;
}

// No fsync is needed, because the checksum detects a file that a power failure truncated.
void ProgramBinaryCache::store(std::string_view variant, std::string_view source, const ProgramBinary& binary) const {
  const FileHeader header{compute_checksum(source, binary), binary.format};
  const std::string path = get_file_path(variant);
  std::string temporary_path = path + ".XXXXXX";
  std::error_code ignored;
  std::filesystem::create_directories(directory_, ignored);
  const int descriptor = mkstemp(temporary_path.data());
  if (descriptor < 0) return;
  const bool is_complete =
      std::cmp_equal(write(descriptor, &header, sizeof(header)), sizeof(header)) &&
      std::cmp_equal(write(descriptor, binary.bytes.data(), binary.bytes.size()), binary.bytes.size());
  if (close(descriptor) != 0 || !is_complete || std::rename(temporary_path.c_str(), path.c_str()) != 0)
    unlink(temporary_path.c_str());
}

std::string ProgramBinaryCache::get_file_path(std::string_view variant) const {
  return tarn::format("{}/tarn-{:016x}.program", directory_, compute_hash({renderer_, variant}));
}

std::uint64_t ProgramBinaryCache::compute_checksum(std::string_view source, const ProgramBinary& binary) const {
  return compute_hash({renderer_, driver_id_, source, std::to_string(binary.format), binary.bytes});
}

}  // namespace tarn

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace tarn {

// The address of a byte. `buffer_name` is a GL buffer's name, or 0 for host memory.
struct Address {
  std::uint64_t buffer_name = 0;
  std::int64_t offset = 0;
};

// Memory that a device allocated, or an imported GL buffer. Its functions throw on failure.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  virtual void write(std::size_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(std::size_t offset, std::span<std::byte> bytes) = 0;
  // Maps the entire buffer for reading and writing. Calls nest, and each needs its own unmap().
  virtual std::byte* map() = 0;
  virtual void unmap() noexcept = 0;
  // Returns whether a mapping prevents functions from using the buffer. Call it while the device is locked.
  [[nodiscard]] virtual bool is_mapped() const { return false; }
  // Maps the buffer while `visitor` runs. Functions on other threads wait for it, whereas after map() they fail.
  virtual void visit(const std::function<void(std::byte*)>& visitor) = 0;
  // Only a buffer outside host memory overrides this.
  [[nodiscard]] virtual Address address() const { return {}; }
};

// The storage of a tensor and its views.
struct Memory {
  // This is null for imported host memory.
  std::shared_ptr<Buffer> buffer{};
  // This is null on GLES.
  std::byte* host = nullptr;
  bool read_only = false;
  // Whether `buffer` is a range of the app's GL buffer.
  bool is_imported = false;

  [[nodiscard]] bool exists() const { return host != nullptr || buffer != nullptr; }
};

}  // namespace tarn

#include "formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace tarn::formats {

void throw_read_error() { throw_invalid_argument("cannot read it: {}", std::strerror(errno)); }

// Without O_NONBLOCK, opening a pipe waits for a writer.
InputFile::InputFile(const std::string& path) : InputFile(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) throw_read_error();
  if (!S_ISREG(status.st_mode)) throw_invalid_argument("cannot read it: it is not a regular file");
  size_ = status.st_size;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

SharedBytes InputFile::read(std::uint64_t offset, std::uint64_t byte_count) const {
  if (!std::in_range<std::ptrdiff_t>(byte_count)) throw_invalid_argument("it is too large for this system");
  const auto count = static_cast<std::size_t>(byte_count);
  // Unlike a vector, this buffer is not zeroed first.
  const std::shared_ptr<void> buffer(operator new(count), [](void* memory) { operator delete(memory); });
  const std::span bytes(static_cast<std::byte*>(buffer.get()), count);
  for (std::size_t done = 0; done < count;) {
    const ssize_t result = pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(offset + done));
    if (result < 0 && errno == EINTR) continue;
    if (result < 0) throw_read_error();
    if (result == 0) throw_invalid_argument("it was truncated while it was read: it had {} bytes", size_);
    done += result;
  }
  return {bytes, buffer};
}

}  // namespace tarn::formats

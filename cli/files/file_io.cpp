#include "cli/files/file_io.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <list>
#include <map>
#include <utility>

namespace tarn::cli {
namespace {

[[noreturn]] void throw_errno(std::string_view action) {
  throw_input_error("cannot {} it: {}", action, std::strerror(errno));
}

// Returns null, with errno set, if `descriptor` is negative.
FileHandle adopt_descriptor(int descriptor, const char* mode) {
  return {descriptor < 0 ? nullptr : fdopen(descriptor, mode), &std::fclose};
}

// A symbolic link is written through, not replaced.
std::filesystem::path resolve_destination(const std::string& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

// Returns the permissions of the existing file, or else the default for a new one.
mode_t get_permissions(const std::filesystem::path& destination) {
  struct stat existing{};
  if (stat(destination.c_str(), &existing) == 0) {
    if (!S_ISREG(existing.st_mode)) throw_input_error("cannot write it: it is not a regular file");
    if (access(destination.c_str(), W_OK) != 0) throw_errno("write");
    return existing.st_mode & 0777;
  }
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

std::atomic<int> pending_signal = 0;

// Defers termination signals until its destructor, so that temporary files are removed first. Blocking the signals
// would not be enough, because the kernel would deliver them to a worker thread.
class SignalDeferral {
 public:
  SignalDeferral() {
    struct sigaction action{};
    action.sa_handler = [](int number) { pending_signal = number; };
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      sigaction(number, nullptr, &previous_actions_[number]);
      // A signal that is ignored, as under nohup, stays ignored.
      if (previous_actions_[number].sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
    }
  }
  SignalDeferral(const SignalDeferral&) = delete;
  SignalDeferral& operator=(const SignalDeferral&) = delete;
  ~SignalDeferral() {
    for (const auto& [number, action] : previous_actions_) sigaction(number, &action, nullptr);
    if (const int number = pending_signal.exchange(0); number != 0) std::raise(number);
  }

 private:
  std::map<int, struct sigaction> previous_actions_;
};

void throw_if_interrupted() {
  if (const int number = pending_signal; number != 0) throw_input_error("signal {} interrupted the write", number);
}

// A file in its destination's directory, which is removed unless commit() renames it.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& path)
      : destination_(resolve_destination(path)),
        name_(destination_.parent_path() / ".tarn-XXXXXX"),
        file_(adopt_descriptor(mkstemp(name_.data()), "w")) {
    if (!file_) throw_errno("write");
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (!name_.empty()) unlink(name_.c_str());
  }

  void write_contents(ByteView bytes) const {
    const int descriptor = fileno(file_.get());
    // This fails on file systems without permissions, such as a phone's shared storage.
    static_cast<void>(fchmod(descriptor, get_permissions(destination_)));
    while (!bytes.empty()) {
      constexpr std::size_t kChunkBytes = std::size_t{8} << 20;
      throw_if_interrupted();
      const ssize_t written = write(descriptor, bytes.data(), std::min(bytes.size(), kChunkBytes));
      if (written < 0) throw_errno("write");
      bytes = bytes.subspan(written);
    }
    if (fsync(descriptor) != 0) throw_errno("write");
    throw_if_interrupted();
  }

  void commit() {
    if (std::rename(name_.c_str(), destination_.c_str()) != 0) throw_errno("write");
    name_.clear();
  }

 private:
  std::filesystem::path destination_;
  std::string name_;
  FileHandle file_;
};

}  // namespace

// Without O_NONBLOCK, opening a pipe waits for a writer.
InputFile::InputFile(const std::string& path)
    : file_(adopt_descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "r")) {
  struct stat status{};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) throw_errno("read");
  if (!S_ISREG(status.st_mode)) throw_input_error("cannot read it: it is not a regular file");
  if (!std::in_range<std::ptrdiff_t>(status.st_size))
    throw_input_error("cannot read it: it is too large for this system");
  size_ = status.st_size;
}

Bytes InputFile::read(std::size_t byte_count) const {
  Bytes bytes(byte_count);
  for (std::size_t offset = 0; offset < byte_count;) {
    const ssize_t count = pread(fileno(file_.get()), &bytes[offset], byte_count - offset, static_cast<off_t>(offset));
    if (count < 0) throw_errno("read");
    if (count == 0) throw_input_error("it was truncated while it was read: it had {} bytes", size_);
    offset += count;
  }
  return bytes;
}

void write_files_atomically(std::span<const OutputFile> files) {
  // Exceeding the limit on file size must be an error, so that the temporary files are removed.
  std::signal(SIGXFSZ, SIG_IGN);
  const SignalDeferral deferral;
  std::list<TemporaryFile> temporary_files;
  for (const OutputFile& file : files) {
    run_with_path_context(file.path, [&] { temporary_files.emplace_back(file.path).write_contents(file.bytes); });
  }
  for (const OutputFile& file : files) {
    run_with_path_context(file.path, [&] { temporary_files.front().commit(); });
    temporary_files.pop_front();
  }
}

bool is_same_file(const std::string& a, const std::string& b) {
  return resolve_destination(a) == resolve_destination(b);
}

}  // namespace tarn::cli

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/export.h"
#include "tarn/status.h"

namespace tarn {

class Device;

enum class Backend { Cpu, Gles };

struct ContextOptions {
  Backend backend = Backend::Cpu;
  /// CPU threads, including the caller's, up to 256. 0 means one for each big core that the process may use, and
  /// follows changes to the process's CPU affinity.
  int threads = 0;
  /// One of cpu_targets(). Empty means the one that the TARN_ISA environment variable names, or else the best.
  std::string cpu_target{};
  /// Restricts GLES to the limits that OpenGL ES 3.1 guarantees, to show on any GPU what the smallest would reject.
  bool guaranteed_limits = false;
  /// The CPU cores that the worker threads run on, by the system's numbers. Empty means the big cores. With `threads`
  /// at 0 there is a thread for each. The calling thread works too, and Tarn never changes its affinity.
  std::vector<int> cores{};
  /// A directory, private to the app, where GLES caches compiled shaders for the next start. It is created if it is
  /// missing. Empty means no cache. A corrupt, stale or unwritable cache only costs time.
  std::string program_cache{};
};

/// A human-readable property of a context's device.
struct DeviceProperty {
  std::string name{};
  std::string value{};
};

/// A backend and its scheduler. It is a cheap shared handle, which tensors and functions keep alive. After fork(), the
/// child may use and destroy an inherited CPU context, which then runs on the calling thread only.
class TARN_API Context {
 public:
  /// A backend that is missing is an error that names the cause. There is no fallback.
  static Result<Context> create(const ContextOptions& options = {});

  // Moving copies, so that no handle is ever empty.
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;
  ~Context() = default;

  [[nodiscard]] Backend backend() const;
  /// The CPU target, features and cores, or the GL renderer and limits.
  [[nodiscard]] std::vector<DeviceProperty> properties() const;
  /// Waits for all queued work. On the CPU there never is any.
  Status sync() const;

  friend bool operator==(const Context&, const Context&) = default;

 private:
  friend struct Internals;
  explicit Context(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  std::shared_ptr<Device> device_;
};

/// The names of the CPU targets that this build has and this CPU can run, fastest first.
TARN_API std::vector<std::string> cpu_targets();

TARN_API std::string_view to_string(Backend backend);

}  // namespace tarn

#include "tarn/context.h"

#include "core/error.h"
#include "runtime/device.h"

namespace tarn {

Result<Context> Context::create(const ContextOptions& options) {
  return catch_as_status("Context", [&] {
    constexpr int kMaxThreads = 256;
    if (options.threads < 0 || options.threads > kMaxThreads) {
      throw_invalid_argument("threads is {}, but it must be from 1 to {}, or 0 for the big cores", options.threads,
                             kMaxThreads);
    }
    if (options.backend == Backend::Cpu) return Context(create_cpu_device(options));
    if (options.backend == Backend::Gles) return Context(create_gles_device(options, gles::ContextMode::Owned));
    throw_invalid_argument("backend has the unknown value {}", static_cast<int>(options.backend));
  });
}

Backend Context::backend() const { return device_->target().backend; }

std::vector<DeviceProperty> Context::properties() const { return device_->properties(); }

Status Context::sync() const {
  return catch_as_status("Context::sync", [&] { device_->sync(); });
}

std::string_view to_string(Backend backend) { return backend == Backend::Cpu ? "cpu" : "gles"; }

}  // namespace tarn

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/plan.h"
#include "runtime/memory/memory.h"
#include "tarn/context.h"
#include "tarn/gles.h"

namespace tarn {

class GlInterop;

// A plan that is prepared for execution. The plan and the device must outlive it.
class Schedule {
 public:
  Schedule() = default;
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;
  virtual ~Schedule() = default;

  // Returns the size of the plan's workspace plus the worker threads' scratch memory.
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
  // `slots` is indexed by Operand::slot. The call allocates nothing, and is not thread-safe.
  virtual void run(std::span<const Memory* const> slots) = 0;
};

// The backend behind a Context. Its functions are thread-safe, and throw on failure.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual const Target& target() const = 0;
  [[nodiscard]] virtual std::vector<DeviceProperty> properties() const = 0;
  // Returns zeroed memory, which may outlive the device.
  virtual Memory allocate(std::size_t bytes) = 0;
  // Throws if the plan exceeds one of the device's limits. It makes no driver call.
  virtual void check_limits(const Plan& plan) const = 0;
  virtual std::unique_ptr<Schedule> schedule(const Plan& plan) = 0;
  // Calls `function` with the device locked, so that several schedules share one context switch. It allocates nothing.
  virtual void run_locked(const std::function<void()>& function) { function(); }
  virtual void sync() = 0;
  // Returns null on the CPU.
  virtual GlInterop* get_gl_interop() { return nullptr; }
};

std::shared_ptr<Device> create_cpu_device(const ContextOptions& options);
// runtime/gles defines this, or runtime/no_gles in a build with gles=0.
std::shared_ptr<Device> create_gles_device(const ContextOptions& options, gles::ContextMode mode);

}  // namespace tarn

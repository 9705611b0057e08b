#pragma once

// The backend interface behind tarn/gles.h. Its functions throw on failure.

#include <chrono>
#include <cstddef>
#include <memory>

#include "runtime/memory/memory.h"
#include "tarn/gles.h"

namespace tarn {

class GlInterop;

class DeviceFence {
 public:
  DeviceFence() = default;
  DeviceFence(const DeviceFence&) = delete;
  DeviceFence& operator=(const DeviceFence&) = delete;
  virtual ~DeviceFence() = default;

  [[nodiscard]] virtual bool belongs_to(const GlInterop& interop) const = 0;
  virtual void mark() = 0;
  virtual bool wait(std::chrono::nanoseconds timeout) = 0;
};

class GlInterop {
 public:
  GlInterop() = default;
  GlInterop(const GlInterop&) = delete;
  GlInterop& operator=(const GlInterop&) = delete;
  virtual ~GlInterop() = default;

  // Makes `memory` refer to `bytes` bytes of the app's buffer. An exception leaves `memory` unchanged.
  virtual void import_buffer(const gles::Buffer& buffer, std::size_t bytes, Memory& memory) = 0;
  virtual gles::Buffer export_buffer(const Memory& memory) = 0;
  virtual void queue_after(void* sync) = 0;
  virtual std::unique_ptr<DeviceFence> create_fence() = 0;
};

}  // namespace tarn

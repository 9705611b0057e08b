#pragma once

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <chrono>

#include "runtime/gles/gl_context.h"

namespace tarn {

// A fence in a context's command stream. Unlike a GLsync, it can be queried with no context current.
class EglFence {
 public:
  // Throws Unavailable if the display has no fences. `context` must outlive the fence.
  explicit EglFence(const GlContext& context);
  EglFence(const EglFence&) = delete;
  EglFence& operator=(const EglFence&) = delete;
  ~EglFence() { clear(); }

  // Moves the fence to the end of the current context's commands, and flushes them. A failure leaves it unchanged.
  [[nodiscard]] bool insert() noexcept;
  void clear() noexcept;

  // Returns whether the fence was signaled within `timeout`. A cleared fence counts as signaled.
  [[nodiscard]] bool wait(std::chrono::nanoseconds timeout) const;
  // Makes the current context's later commands wait for the fence, on the GPU if the driver supports that.
  [[nodiscard]] bool block_current_context() const noexcept;

 private:
  const GlContext* context_;
  EGLDisplay display_;
  EGLSyncKHR sync_ = EGL_NO_SYNC_KHR;
};

}  // namespace tarn

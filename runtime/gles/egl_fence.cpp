#include "runtime/gles/egl_fence.h"

#include "core/error.h"
#include "runtime/gles/displays.h"
#include "runtime/gles/gl.h"

namespace tarn {
namespace {

// These functions are core in EGL 1.5, but Android has that version only from Android 10.
struct SyncFunctions {
  PFNEGLCREATESYNCKHRPROC create = get_egl_function<PFNEGLCREATESYNCKHRPROC>("eglCreateSyncKHR");
  PFNEGLDESTROYSYNCKHRPROC destroy = get_egl_function<PFNEGLDESTROYSYNCKHRPROC>("eglDestroySyncKHR");
  PFNEGLCLIENTWAITSYNCKHRPROC wait = get_egl_function<PFNEGLCLIENTWAITSYNCKHRPROC>("eglClientWaitSyncKHR");
  PFNEGLWAITSYNCKHRPROC server_wait = get_egl_function<PFNEGLWAITSYNCKHRPROC>("eglWaitSyncKHR");
};

const SyncFunctions& get_sync_functions() {
  static const SyncFunctions functions;
  return functions;
}

}  // namespace

EglFence::EglFence(const GlContext& context) : context_(&context), display_(context.display()) {
  if (!has_egl_extension(display_, "EGL_KHR_fence_sync")) {
    throw_error(StatusCode::Unavailable, "the EGL display has no EGL_KHR_fence_sync, or has been terminated");
  }
}

bool EglFence::insert() noexcept {
  if (context_->workarounds().fence_requires_surface && eglGetCurrentSurface(EGL_DRAW) == EGL_NO_SURFACE) {
    glFinish();
    clear();
    return true;
  }
  EGLSyncKHR sync = get_sync_functions().create(display_, EGL_SYNC_FENCE_KHR, nullptr);
  if (sync == EGL_NO_SYNC_KHR) return false;
  // Only this context can flush its commands, so without this a wait on another thread might never end.
  glFlush();
  clear();
  sync_ = sync;
  return true;
}

void EglFence::clear() noexcept {
  if (sync_ == EGL_NO_SYNC_KHR) return;
  if (!context_->display_sentinel().was_terminated()) get_sync_functions().destroy(display_, sync_);
  sync_ = EGL_NO_SYNC_KHR;
}

bool EglFence::wait(std::chrono::nanoseconds timeout) const {
  if (sync_ == EGL_NO_SYNC_KHR) return true;
  // Drivers add the timeout to their clock, which a very large value would overflow.
  const auto timeout_ns = timeout > std::chrono::years(1) ? EGL_FOREVER_KHR : static_cast<EGLTimeKHR>(timeout.count());
  const EGLint result = get_sync_functions().wait(display_, sync_, 0, timeout_ns);
  if (result == EGL_FALSE) {
    throw_error(StatusCode::DeviceError, "a fence wait failed (EGL error {:#06x}); create a new Context",
                eglGetError());
  }
  return result == EGL_CONDITION_SATISFIED_KHR;
}

bool EglFence::block_current_context() const noexcept {
  if (sync_ == EGL_NO_SYNC_KHR) return true;
  return (get_sync_functions().server_wait != nullptr &&
          get_sync_functions().server_wait(display_, sync_, 0) == EGL_TRUE) ||
         get_sync_functions().wait(display_, sync_, 0, EGL_FOREVER_KHR) == EGL_CONDITION_SATISFIED_KHR;
}

}  // namespace tarn

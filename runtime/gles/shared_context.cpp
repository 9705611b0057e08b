#include <optional>

#include "core/error.h"
#include "runtime/gles/bindings.h"
#include "runtime/gles/egl_fence.h"
#include "runtime/gles/owned_context.h"

namespace tarn {
namespace {

// GL does not order commands across contexts, so a call that uses the app's objects has a fence in each direction.
class SharedContext final : public OwnedContext {
 public:
  SharedContext(EGLDisplay display, EGLContext app_context, bool app_waits)
      : OwnedContext(display, app_context), app_waits_(app_waits), app_fence_(*this), own_fence_(*this) {
    // The first enter() creates a fence before this context is current.
    detect_workarounds();
  }

  [[nodiscard]] bool shares_app_objects() const override { return true; }

 private:
  // The fence is always inserted, because the app's context is no longer current once the call finds that it needs one.
  void enter() override {
    is_app_context_current_ = eglGetCurrentContext() != EGL_NO_CONTEXT && eglGetCurrentDisplay() == display();
    app_fence_.clear();
    if (is_app_context_current_) {
      if (has_compute_shaders()) glMemoryBarrier(GL_ALL_BARRIER_BITS);
      if (!app_fence_.insert()) glFinish();
    }
    OwnedContext::enter();
  }

  void wait_for_app() override {
    if (!used_app_objects_ && !app_fence_.block_current_context()) {
      throw_error(StatusCode::DeviceError, "cannot wait for the app's commands (EGL error {:#06x})", eglGetError());
    }
    used_app_objects_ = true;
  }

  void leave() noexcept override {
    bool has_own_fence = false;
    if (std::exchange(used_app_objects_, false)) {
      // A remaining binding would keep an object's memory alive after the app has deleted it.
      GlBindings(has_external_textures()).restore();
      discard_gl_errors();
      if (is_app_context_current_ && app_waits_) {
        has_own_fence = own_fence_.insert();
        if (!has_own_fence) glFinish();
      }
    }
    OwnedContext::leave();
    // This fails only if the context is lost, which the next call reports.
    if (has_own_fence) static_cast<void>(own_fence_.block_current_context());
  }

  bool has_external_textures() {
    if (!external_textures_) external_textures_ = has_gl_extension(kExternalTextureExtension);
    return *external_textures_;
  }

  bool app_waits_;
  std::optional<bool> external_textures_;
  EglFence app_fence_;
  EglFence own_fence_;
  // These members hold the state of the call in progress.
  bool is_app_context_current_ = false;
  bool used_app_objects_ = false;
};

}  // namespace

OpenedContext open_shared_context(bool app_waits) {
  const auto context = std::make_shared<SharedContext>(eglGetCurrentDisplay(), eglGetCurrentContext(), app_waits);
  const CurrentContext current(*context);
  return {context, query_driver()};
}

}  // namespace tarn

#pragma once

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include "runtime/gles/gl_context.h"

namespace tarn {

// The EGL objects that are current on a thread.
struct EglBinding {
  EGLDisplay display = EGL_NO_DISPLAY;
  EGLSurface draw = EGL_NO_SURFACE;
  EGLSurface read = EGL_NO_SURFACE;
  EGLContext context = EGL_NO_CONTEXT;
};

// An EGL context that Tarn creates. It replaces the caller's for the duration of a call.
class OwnedContext : public GlContext {
 public:
  OwnedContext(EGLDisplay display, EGLContext share_with);
  ~OwnedContext() override;

  [[nodiscard]] bool shares_app_objects() const override { return false; }

 protected:
  void enter() override;
  void leave() noexcept override;

 private:
  using GetResetStatus = GLenum (*)();

  explicit OwnedContext(EGLDisplay display) : GlContext(display), binding_{.display = display} {}

  void choose_config(bool needs_surface);
  void create_context(EGLContext share_with);
  void create_surface();
  // Runs when the context first becomes current, which is when the driver can be identified.
  void initialize();
  [[nodiscard]] bool was_reset() const override {
    return get_reset_status_ != nullptr && get_reset_status_() != GL_NO_ERROR;
  }

  EGLConfig config_ = nullptr;
  EglBinding binding_;
  EglBinding caller_binding_;
  bool is_initialized_ = false;
  // This is null if the context does not report resets.
  GetResetStatus get_reset_status_ = nullptr;
};

}  // namespace tarn

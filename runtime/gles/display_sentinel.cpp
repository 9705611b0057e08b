#include "runtime/gles/display_sentinel.h"

#include <array>
#include <atomic>

#include "runtime/gles/displays.h"

namespace tarn {

DisplaySentinel::DisplaySentinel(EGLDisplay display) : display_(display) {
  // The sizes are odd numbers from 3 to 65, which an app's pbuffer is unlikely to have.
  static std::atomic<unsigned> instance_count = 0;
  const unsigned instance_index = ++instance_count;
  width_ = static_cast<EGLint>(3 + (2 * (instance_index % 32)));
  height_ = static_cast<EGLint>(3 + (2 * (instance_index / 32 % 32)));

  constexpr std::array<EGLint, 5> kConfigAttributes{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_SURFACE_TYPE,
                                                    EGL_PBUFFER_BIT, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  if (eglChooseConfig(display, kConfigAttributes.data(), &config, 1, &count) == EGL_FALSE || count == 0) return;
  const std::array<EGLint, 5> size{EGL_WIDTH, width_, EGL_HEIGHT, height_, EGL_NONE};
  surface_ = eglCreatePbufferSurface(display, config, size.data());
  if (surface_ == EGL_NO_SURFACE && eglGetError() == EGL_BAD_ALLOC)
    throw_creation_error("a pbuffer", EGL_BAD_ALLOC, StatusCode::OutOfMemory);
}

DisplaySentinel::~DisplaySentinel() {
  if (surface_ != EGL_NO_SURFACE && !was_terminated()) eglDestroySurface(display_, surface_);
}

bool DisplaySentinel::was_terminated() const noexcept {
  if (is_inherited()) return true;
  const auto has_attribute = [this](EGLint attribute, EGLint expected) {
    EGLint value = 0;
    return eglQuerySurface(display_, surface_, attribute, &value) == EGL_TRUE && value == expected;
  };
  return surface_ != EGL_NO_SURFACE && !(has_attribute(EGL_WIDTH, width_) && has_attribute(EGL_HEIGHT, height_));
}

}  // namespace tarn

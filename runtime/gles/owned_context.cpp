#include "runtime/gles/owned_context.h"

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"
#include "runtime/gles/displays.h"

namespace tarn {
namespace {

bool make_current(const EglBinding& binding) {
  return eglMakeCurrent(binding.display, binding.draw, binding.read, binding.context) == EGL_TRUE;
}

OpenedContext open_context(const DisplaySource& source) {
  const auto context = std::make_shared<OwnedContext>(open_display(source), EGL_NO_CONTEXT);
  const CurrentContext current(*context);
  return {context, query_driver(), source.name};
}

}  // namespace

// This constructor delegates, so that the destructor runs if it throws.
OwnedContext::OwnedContext(EGLDisplay display, EGLContext share_with) : OwnedContext(display) {
  const bool needs_surface = !has_egl_extension(display, "EGL_KHR_surfaceless_context");
  choose_config(needs_surface);
  create_context(share_with);
  if (needs_surface) create_surface();
}

OwnedContext::~OwnedContext() {
  if (display_sentinel().was_terminated()) return;
  if (binding_.draw != EGL_NO_SURFACE) eglDestroySurface(binding_.display, binding_.draw);
  if (binding_.context != EGL_NO_CONTEXT) eglDestroyContext(binding_.display, binding_.context);
}

// A configuration with pbuffers is preferred, because initialize() may find that the driver needs a surface.
void OwnedContext::choose_config(bool needs_surface) {
  for (const EGLint surface_type : {EGL_PBUFFER_BIT, needs_surface ? EGL_PBUFFER_BIT : 0}) {
    const std::array<EGLint, 5> attributes{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT_KHR, EGL_SURFACE_TYPE, surface_type,
                                           EGL_NONE};
    EGLint config_count = 0;
    check_egl(eglChooseConfig(display(), attributes.data(), &config_, 1, &config_count) == EGL_TRUE, "eglChooseConfig");
    if (config_count > 0) return;
  }
  throw_error(StatusCode::Unavailable, "the display has no OpenGL ES 3");
}

// Contexts that share objects must agree on the reset strategy and on KHR_no_error. EGL cannot query either, so this
// tries each combination, in order of preference.
void OwnedContext::create_context(EGLContext share_with) {
  // EGL_CONTEXT_OPENGL_NO_ERROR_KHR, which older Android headers lack.
  constexpr EGLint kNoErrorAttribute = 0x31B3;
  constexpr std::array<std::pair<bool, bool>, 4> kCombinations{
      {{true, false}, {false, false}, {true, true}, {false, true}}};
  const bool app_may_skip_errors =
      share_with != EGL_NO_CONTEXT && has_egl_extension(display(), "EGL_KHR_create_context_no_error");
  EGLint error = EGL_SUCCESS;
  for (const auto& [reports_resets, skips_errors] : kCombinations) {
    if (error == EGL_BAD_ALLOC || (skips_errors && !app_may_skip_errors)) break;
    // Drivers return their newest version that is compatible with this one.
    std::vector<EGLint> attributes{EGL_CONTEXT_CLIENT_VERSION, 3};
    if (reports_resets) {
      attributes.append_range(
          std::array{EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT, EGL_LOSE_CONTEXT_ON_RESET_EXT});
    }
    if (skips_errors) attributes.append_range(std::array{kNoErrorAttribute, EGL_TRUE});
    attributes.push_back(EGL_NONE);

    const EGLenum caller_api = eglQueryAPI();
    eglBindAPI(EGL_OPENGL_ES_API);
    binding_.context = eglCreateContext(display(), config_, share_with, attributes.data());
    error = eglGetError();
    eglBindAPI(caller_api);
    if (binding_.context == EGL_NO_CONTEXT) continue;
    if (reports_resets) get_reset_status_ = get_egl_function<GetResetStatus>("glGetGraphicsResetStatusEXT");
    return;
  }
  throw_creation_error("a GL context", error, StatusCode::Unavailable);
}

void OwnedContext::create_surface() {
  constexpr std::array<EGLint, 5> kSize{EGL_WIDTH, 1, EGL_HEIGHT, 1, EGL_NONE};
  binding_.draw = binding_.read = eglCreatePbufferSurface(display(), config_, kSize.data());
  if (binding_.draw == EGL_NO_SURFACE) throw_creation_error("a pbuffer", eglGetError(), StatusCode::Unavailable);
}

void OwnedContext::initialize() {
  detect_workarounds();
  if (!has_gl_extension("GL_EXT_robustness")) get_reset_status_ = nullptr;
  if (workarounds().clear_framebuffer_once) clear_dummy_framebuffer();
  if (workarounds().fence_requires_surface && binding_.draw == EGL_NO_SURFACE) {
    // If the display has no pbuffers, EglFence falls back to glFinish.
    const Status status = catch_as_status("OwnedContext", [&] { create_surface(); });
    if (status.ok()) make_current(binding_);
  }
}

void OwnedContext::enter() {
  caller_binding_ = {eglGetCurrentDisplay(), eglGetCurrentSurface(EGL_DRAW), eglGetCurrentSurface(EGL_READ),
                     eglGetCurrentContext()};
  if (make_current(binding_)) {
    if (!std::exchange(is_initialized_, true)) initialize();
    return;
  }
  const EGLint error = eglGetError();
  OwnedContext::leave();
  if (error == EGL_CONTEXT_LOST) throw_context_lost();
  if (error == EGL_BAD_ALLOC) throw_error(StatusCode::OutOfMemory, "the GPU is out of memory for the GL context");
  if (error == EGL_BAD_ACCESS) {
    throw_error(StatusCode::DeviceError,
                "EGL cannot take over this thread; if it has a GLX context, call from another");
  }
  throw_error(StatusCode::DeviceError, "cannot make the GL context current (EGL error {:#06x}); create a new Context",
              error);
}

// Releasing a context also flushes it, which starts the queued work.
void OwnedContext::leave() noexcept {
  // If the caller destroyed its surface while it was current, only its context can be restored.
  const bool is_restored = caller_binding_.context != EGL_NO_CONTEXT &&
                           (make_current(caller_binding_) ||
                            make_current({.display = caller_binding_.display, .context = caller_binding_.context}));
  if (!is_restored) make_current({.display = binding_.display});
}

OpenedContext open_owned_context() {
  std::optional<OpenedContext> software_fallback;
  std::string failures;
  for (const DisplaySource& source : list_display_sources()) {
    try {
      OpenedContext opened = open_context(source);
      if (!is_software_renderer(opened.driver.renderer)) return opened;
      if (!software_fallback) software_fallback = std::move(opened);
    } catch (const Error& error) {
      // The display itself is usable, so falling back to a software renderer would hide the error.
      if (error.code() == StatusCode::OutOfMemory) throw;
      failures += tarn::format("{}{} display: {}", failures.empty() ? "" : "; ", source.name, error.what());
    }
  }
  if (software_fallback) return *std::move(software_fallback);
  throw_error(
      StatusCode::Unavailable,
      "no EGL display offers OpenGL ES 3.1 ({}); install the GPU's driver, or Mesa's (on Debian, libegl-mesa0 and "
      "libgl1-mesa-dri), or use the CPU backend",
      failures);
}

}  // namespace tarn

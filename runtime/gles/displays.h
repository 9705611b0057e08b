#pragma once

#include <EGL/egl.h>

#include <string_view>
#include <vector>

#include "tarn/status.h"

namespace tarn {

// The arguments of eglGetPlatformDisplay, or EGL_NONE for the default display.
struct DisplaySource {
  std::string_view name;
  EGLenum platform = EGL_NONE;
  void* native = nullptr;
};

// Returns the windowless displays that this EGL provides, in order of preference.
std::vector<DisplaySource> list_display_sources();

// Returns an initialized display, or throws. Never terminate it: the app may use the same process-wide display.
EGLDisplay open_display(const DisplaySource& source);

// Pass EGL_NO_DISPLAY to query the client extensions.
bool has_egl_extension(EGLDisplay display, std::string_view name);

template <typename Function>
Function get_egl_function(const char* name) {
  return reinterpret_cast<Function>(eglGetProcAddress(name));
}

// Throws Unavailable, with EGL's last error, unless the call succeeded.
void check_egl(bool succeeded, std::string_view function_name);
// Throws OutOfMemory if `error` is EGL_BAD_ALLOC, and `default_code` otherwise.
[[noreturn]] void throw_creation_error(std::string_view object_name, EGLint error, StatusCode default_code);

}  // namespace tarn

#include "runtime/gles/displays.h"

#include <EGL/eglext.h>

#include <array>
#include <span>

#include "core/error.h"
#include "runtime/gles/gl.h"

namespace tarn {
namespace {

// EGL_PLATFORM_SURFACELESS_MESA, which older Android headers lack.
constexpr EGLenum kSurfacelessPlatform = 0x31DD;

// Skips Mesa's software device, because the surfaceless platform provides the same renderer.
void append_gpu_devices(std::vector<DisplaySource>& sources) {
  const auto query_devices = get_egl_function<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT");
  const auto query_string = get_egl_function<PFNEGLQUERYDEVICESTRINGEXTPROC>("eglQueryDeviceStringEXT");
  constexpr EGLint kMaxDevices = 16;
  std::array<EGLDeviceEXT, kMaxDevices> devices{};
  EGLint device_count = 0;
  if (query_devices == nullptr || query_string == nullptr ||
      query_devices(kMaxDevices, devices.data(), &device_count) == EGL_FALSE) {
    return;
  }
  for (EGLDeviceEXT device : std::span(devices).first(static_cast<std::size_t>(device_count))) {
    if (!contains_extension(query_string(device, EGL_EXTENSIONS), "EGL_MESA_device_software")) {
      sources.push_back({"device", EGL_PLATFORM_DEVICE_EXT, device});
    }
  }
}

}  // namespace

std::vector<DisplaySource> list_display_sources() {
  const auto has_client_extension = [](const char* name) { return has_egl_extension(EGL_NO_DISPLAY, name); };
  std::vector<DisplaySource> sources;
  if (has_client_extension("EGL_MESA_platform_surfaceless")) sources.push_back({"surfaceless", kSurfacelessPlatform});
  if (has_client_extension("EGL_EXT_platform_device")) append_gpu_devices(sources);
  // Android has only the default display.
  sources.push_back({"default"});
  // Arm's Linux driver needs GBM when no window system is running.
  if (has_client_extension("EGL_KHR_platform_gbm")) sources.push_back({"GBM", EGL_PLATFORM_GBM_KHR});
  return sources;
}

EGLDisplay open_display(const DisplaySource& source) {
  EGLDisplay display = EGL_NO_DISPLAY;
  if (source.platform == EGL_NONE) {
    display = eglGetDisplay(EGL_DEFAULT_DISPLAY);
  } else if (const auto get_platform_display =
                 get_egl_function<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT")) {
    display = get_platform_display(source.platform, source.native, nullptr);
  }
  if (display == EGL_NO_DISPLAY) throw_error(StatusCode::Unavailable, "no driver provides this platform");
  check_egl(eglInitialize(display, nullptr, nullptr) == EGL_TRUE, "eglInitialize");
  return display;
}

bool has_egl_extension(EGLDisplay display, std::string_view name) {
  return contains_extension(eglQueryString(display, EGL_EXTENSIONS), name);
}

void throw_creation_error(std::string_view object_name, EGLint error, StatusCode default_code) {
  if (error == EGL_BAD_ALLOC)
    throw_error(StatusCode::OutOfMemory, "cannot create {}: the GPU is out of memory", object_name);
  throw_error(default_code, "cannot create {} (EGL error {:#06x})", object_name, error);
}

void check_egl(bool succeeded, std::string_view function_name) {
  if (!succeeded)
    throw_error(StatusCode::Unavailable, "{} failed with EGL error {:#06x}", function_name, eglGetError());
}

}  // namespace tarn

#pragma once

#include <string>

// The test program interposes some EGL and GL functions, and forwards each call to the driver. They also count objects
// and inject failures for tests/support/allocations.h.
namespace tarn::test {

// Records the calling thread's calls for its lifetime, and can alter the driver's responses.
class GlSpy {
 public:
  GlSpy();
  GlSpy(const GlSpy&) = delete;
  GlSpy& operator=(const GlSpy&) = delete;
  ~GlSpy();

  // Returns and clears the recorded calls, separated by spaces. They are "compile", "dispatch", "map", "upload",
  // "pbuffer", "clear", "copy", "flush", "finish", "fence", "server_wait", "client_wait(NANOSECONDS)", and the barriers
  // "STORAGE", "UPDATE" and "ALL".
  std::string take_calls();

  std::string calls;
  // If `error` is not 0, glGetError returns it once, after `checks_before_error` calls.
  unsigned error = 0;
  int checks_before_error = 0;
  // If they are not 0, every glGetError returns the first, and the next eglMakeCurrent fails with the second.
  unsigned persistent_error = 0;
  int egl_error = 0;
  // glGetGraphicsResetStatusEXT reports one reset, after this many calls.
  int reset_after = -1;
  // If true, every fence wait times out.
  bool gpu_is_busy = false;
  // Calls in this EGL context are recorded with the prefix "app:".
  void* app_context = nullptr;
  // If not null, eglGetCurrentContext returns this.
  void* current_context = nullptr;
  bool corrupts_binaries = false;
  bool rejects_displays = false;
  bool corrupts_shaders = false;
  bool corrupts_mapped_contents = false;
  // This extension is removed from the EGL and GL extension strings.
  std::string hidden_extension;
  // If not null, these replace GL_RENDERER and GL_VERSION.
  const char* renderer = nullptr;
  const char* version = nullptr;
  // If not null, EGL_DEFAULT_DISPLAY becomes an alias of the last initialized display, with this renderer.
  const char* default_display_renderer = nullptr;
  // Adds "delete" to the calls for each glDeleteBuffers.
  bool records_deletions = false;
  // The source of the last compiled shader, and the buffer of the last upload.
  std::string shader_source;
  int upload_buffer = 0;
  int surfaceless_fence_count = 0;
};

}  // namespace tarn::test

#include "tests/gles/gl_spy.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
#include <dlfcn.h>

#include <string_view>
#include <utility>

#include "tests/support/allocations.h"

namespace tarn::test {
namespace {

thread_local GlSpy* active_spy = nullptr;
thread_local EGLDisplay last_initialized = EGL_NO_DISPLAY;

void record_call(std::string_view call) {
  if (active_spy == nullptr) return;
  const bool in_app = active_spy->app_context != nullptr && active_spy->app_context == eglGetCurrentContext();
  active_spy->calls.append(active_spy->calls.empty() ? "" : " ").append(in_app ? "app:" : "").append(call);
}

}  // namespace

GlSpy::GlSpy() { active_spy = this; }

GlSpy::~GlSpy() { active_spy = nullptr; }

std::string GlSpy::take_calls() { return std::exchange(calls, {}); }

}  // namespace tarn::test

using tarn::test::active_spy;
using tarn::test::last_initialized;
using tarn::test::record_call;

// Each function is looked up once, so that timing and allocation tests are unaffected. The DriverCall lives until the
// end of the statement.
#define CALL_DRIVER(function)                                                                         \
  [](const tarn::test::DriverCall&) {                                                                 \
    static const auto pointer = reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function)); \
    return pointer;                                                                                   \
  }({})

namespace {

thread_local EGLint pending_egl_error = 0;
thread_local GLenum pending_gl_error = 0;

// These return whether a FailingAllocation fails the call, and set the pending error if so.
bool inject_gl_failure() {
  const bool should_fail = tarn::test::FailingAllocation::should_fail_gl_call();
  if (should_fail) pending_gl_error = GL_OUT_OF_MEMORY;
  return should_fail;
}

bool inject_egl_failure() {
  const bool should_fail = tarn::test::FailingAllocation::should_fail_gl_call();
  pending_egl_error = should_fail ? EGL_BAD_ALLOC : 0;
  return should_fail;
}

// Counts an object, unless it is 0 or null.
template <typename Name>
Name count_object(Name name, int change) {
  if (name != Name{}) tarn::test::add_live_gl_objects(change);
  return name;
}

void generate_objects(decltype(&glGenBuffers) driver_function, GLsizei count, GLuint* names) {
  if (inject_gl_failure()) return;
  driver_function(count, names);
  tarn::test::add_live_gl_objects(count);
}

void delete_objects(decltype(&glDeleteBuffers) driver_function, GLsizei count, const GLuint* names) {
  for (GLsizei i = 0; i < count; ++i) count_object(names[i], -1);
  driver_function(count, names);
}

template <typename Function>
Function get_driver_extension(const char* name) {
  return reinterpret_cast<Function>(CALL_DRIVER(eglGetProcAddress)(name));
}

EGLSyncKHR create_sync(EGLDisplay display, EGLenum type, const EGLint* attributes) {
  record_call("fence");
  if (active_spy != nullptr && eglGetCurrentSurface(EGL_DRAW) == EGL_NO_SURFACE) ++active_spy->surfaceless_fence_count;
  if (inject_egl_failure()) return EGL_NO_SYNC_KHR;
  return count_object(get_driver_extension<PFNEGLCREATESYNCKHRPROC>("eglCreateSyncKHR")(display, type, attributes), 1);
}

EGLBoolean destroy_sync(EGLDisplay display, EGLSyncKHR sync) {
  return get_driver_extension<PFNEGLDESTROYSYNCKHRPROC>("eglDestroySyncKHR")(display, count_object(sync, -1));
}

EGLint server_wait(EGLDisplay display, EGLSyncKHR sync, EGLint flags) {
  record_call("server_wait");
  return get_driver_extension<PFNEGLWAITSYNCKHRPROC>("eglWaitSyncKHR")(display, sync, flags);
}

EGLint client_wait(EGLDisplay display, EGLSyncKHR sync, EGLint flags, EGLTimeKHR timeout) {
  if (active_spy != nullptr) {
    record_call("client_wait(" + std::to_string(timeout) + ")");
    if (active_spy->gpu_is_busy) return EGL_TIMEOUT_EXPIRED_KHR;
  }
  return get_driver_extension<PFNEGLCLIENTWAITSYNCKHRPROC>("eglClientWaitSyncKHR")(display, sync, flags, timeout);
}

const char* remove_hidden_extension(const char* original) {
  if (active_spy == nullptr || active_spy->hidden_extension.empty() || original == nullptr) return original;
  thread_local std::string edited;
  edited = original;
  if (const std::size_t offset = edited.find(active_spy->hidden_extension); offset != std::string::npos) {
    edited.erase(offset, active_spy->hidden_extension.size());
  }
  return edited.c_str();
}

GLenum get_reset_status() {
  constexpr GLenum kGuiltyReset = 0x8253;
  if (active_spy != nullptr && active_spy->reset_after >= 0) {
    if (active_spy->reset_after-- == 0) return kGuiltyReset;
  }
  static const auto original = get_driver_extension<GLenum (*)()>("glGetGraphicsResetStatusEXT");
  return original();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
void glMemoryBarrier(GLbitfield barriers) {
  if (barriers == GL_ALL_BARRIER_BITS) {
    record_call("ALL");
  } else {
    if ((barriers & GL_SHADER_STORAGE_BARRIER_BIT) != 0) record_call("STORAGE");
    if ((barriers & GL_BUFFER_UPDATE_BARRIER_BIT) != 0) record_call("UPDATE");
  }
  CALL_DRIVER(glMemoryBarrier)(barriers);
}

void glDispatchCompute(GLuint x, GLuint y, GLuint z) {
  record_call("dispatch");
  if (!inject_gl_failure()) CALL_DRIVER(glDispatchCompute)(x, y, z);
}

void glCompileShader(GLuint shader) {
  record_call("compile");
  if (active_spy != nullptr) {
    GLint length = 0;
    glGetShaderiv(shader, GL_SHADER_SOURCE_LENGTH, &length);
    active_spy->shader_source.resize(static_cast<std::size_t>(length));
    glGetShaderSource(shader, length, nullptr, active_spy->shader_source.data());
  }
  const char* const invalid_source = "#version 310 es\nnonsense";
  if (active_spy != nullptr && active_spy->corrupts_shaders) glShaderSource(shader, 1, &invalid_source, nullptr);
  if (!inject_gl_failure()) CALL_DRIVER(glCompileShader)(shader);
}

void* glMapBufferRange(GLenum target, GLintptr offset, GLsizeiptr length, GLbitfield access) {
  record_call("map");
  return inject_gl_failure() ? nullptr : CALL_DRIVER(glMapBufferRange)(target, offset, length, access);
}

GLboolean glUnmapBuffer(GLenum target) {
  const GLboolean intact = CALL_DRIVER(glUnmapBuffer)(target);
  return active_spy != nullptr && active_spy->corrupts_mapped_contents ? GL_FALSE : intact;
}

void glBufferSubData(GLenum target, GLintptr offset, GLsizeiptr size, const void* data) {
  record_call("upload");
  if (active_spy != nullptr) glGetIntegerv(GL_SHADER_STORAGE_BUFFER_BINDING, &active_spy->upload_buffer);
  if (!inject_gl_failure()) CALL_DRIVER(glBufferSubData)(target, offset, size, data);
}

void glCopyBufferSubData(GLenum from, GLenum to, GLintptr from_offset, GLintptr to_offset, GLsizeiptr size) {
  record_call("copy");
  if (!inject_gl_failure()) CALL_DRIVER(glCopyBufferSubData)(from, to, from_offset, to_offset, size);
}

void glClear(GLbitfield mask) {
  record_call("clear");
  CALL_DRIVER(glClear)(mask);
}

void glFlush() {
  record_call("flush");
  CALL_DRIVER(glFlush)();
}

void glFinish() {
  record_call("finish");
  CALL_DRIVER(glFinish)();
}

void glWaitSync(GLsync sync, GLbitfield flags, GLuint64 timeout) {
  record_call("server_wait");
  CALL_DRIVER(glWaitSync)(sync, flags, timeout);
}

void glProgramBinary(GLuint program, GLenum format, const void* binary, GLsizei length) {
  CALL_DRIVER(glProgramBinary)(program, active_spy != nullptr && active_spy->corrupts_binaries ? 0 : format, binary,
                               length);
}

GLenum glGetError() {
  if (pending_gl_error != 0) return std::exchange(pending_gl_error, 0);
  if (active_spy == nullptr) return CALL_DRIVER(glGetError)();
  if (active_spy->persistent_error != 0) return active_spy->persistent_error;
  const bool is_due = active_spy->error != 0 && --active_spy->checks_before_error < 0;
  return is_due ? std::exchange(active_spy->error, 0) : CALL_DRIVER(glGetError)();
}

__eglMustCastToProperFunctionPointerType eglGetProcAddress(const char* name) {
  using Function = __eglMustCastToProperFunctionPointerType;
  const std::string_view function_name = name;
  if (function_name == "eglCreateSyncKHR") return reinterpret_cast<Function>(create_sync);
  if (function_name == "eglDestroySyncKHR") return reinterpret_cast<Function>(destroy_sync);
  if (function_name == "eglWaitSyncKHR") return reinterpret_cast<Function>(server_wait);
  if (function_name == "eglClientWaitSyncKHR") return reinterpret_cast<Function>(client_wait);
  if (function_name == "glGetGraphicsResetStatusEXT") return reinterpret_cast<Function>(get_reset_status);
  return CALL_DRIVER(eglGetProcAddress)(name);
}

EGLBoolean eglMakeCurrent(EGLDisplay display, EGLSurface draw, EGLSurface read, EGLContext context) {
  if (active_spy == nullptr || active_spy->egl_error == 0)
    return CALL_DRIVER(eglMakeCurrent)(display, draw, read, context);
  pending_egl_error = std::exchange(active_spy->egl_error, 0);
  return EGL_FALSE;
}

EGLint eglGetError() {
  return pending_egl_error != 0 ? std::exchange(pending_egl_error, 0) : CALL_DRIVER(eglGetError)();
}

EGLContext eglGetCurrentContext() {
  const bool replace = active_spy != nullptr && active_spy->current_context != nullptr;
  return replace ? active_spy->current_context : CALL_DRIVER(eglGetCurrentContext)();
}

const GLubyte* glGetString(GLenum name) {
  if (name == GL_EXTENSIONS) {
    const auto* const original = reinterpret_cast<const char*>(CALL_DRIVER(glGetString)(name));
    return reinterpret_cast<const GLubyte*>(remove_hidden_extension(original));
  }
  const char* replacement = nullptr;
  if (active_spy != nullptr && name == GL_RENDERER) replacement = active_spy->renderer;
  if (active_spy != nullptr && name == GL_VERSION) replacement = active_spy->version;
  return replacement != nullptr ? reinterpret_cast<const GLubyte*>(replacement) : CALL_DRIVER(glGetString)(name);
}

EGLDisplay eglGetDisplay(EGLNativeDisplayType native) {
  const bool replace =
      active_spy != nullptr && active_spy->default_display_renderer != nullptr && last_initialized != EGL_NO_DISPLAY;
  if (replace) active_spy->renderer = active_spy->default_display_renderer;
  return replace ? last_initialized : CALL_DRIVER(eglGetDisplay)(native);
}

EGLBoolean eglInitialize(EGLDisplay display, EGLint* major, EGLint* minor) {
  const bool should_fail = active_spy != nullptr && active_spy->rejects_displays;
  const EGLBoolean initialized = CALL_DRIVER(eglInitialize)(should_fail ? EGL_NO_DISPLAY : display, major, minor);
  if (initialized == EGL_TRUE) last_initialized = display;
  return initialized;
}

const char* eglQueryString(EGLDisplay display, EGLint name) {
  return remove_hidden_extension(CALL_DRIVER(eglQueryString)(display, name));
}

EGLSurface eglCreatePbufferSurface(EGLDisplay display, EGLConfig config, const EGLint* attributes) {
  record_call("pbuffer");
  return inject_egl_failure() ? EGL_NO_SURFACE
                              : count_object(CALL_DRIVER(eglCreatePbufferSurface)(display, config, attributes), 1);
}

EGLContext eglCreateContext(EGLDisplay display, EGLConfig config, EGLContext shared, const EGLint* attributes) {
  return inject_egl_failure() ? EGL_NO_CONTEXT
                              : count_object(CALL_DRIVER(eglCreateContext)(display, config, shared, attributes), 1);
}

EGLBoolean eglDestroySurface(EGLDisplay display, EGLSurface surface) {
  return CALL_DRIVER(eglDestroySurface)(display, count_object(surface, -1));
}

EGLBoolean eglDestroyContext(EGLDisplay display, EGLContext context) {
  return CALL_DRIVER(eglDestroyContext)(display, count_object(context, -1));
}

void glGenBuffers(GLsizei count, GLuint* names) { generate_objects(CALL_DRIVER(glGenBuffers), count, names); }
void glGenSamplers(GLsizei count, GLuint* names) { generate_objects(CALL_DRIVER(glGenSamplers), count, names); }
GLuint glCreateProgram() { return inject_gl_failure() ? 0 : count_object(CALL_DRIVER(glCreateProgram)(), 1); }
GLuint glCreateShader(GLenum type) {
  return inject_gl_failure() ? 0 : count_object(CALL_DRIVER(glCreateShader)(type), 1);
}
void glDeleteBuffers(GLsizei count, const GLuint* names) {
  if (active_spy != nullptr && active_spy->records_deletions) record_call("delete");
  delete_objects(CALL_DRIVER(glDeleteBuffers), count, names);
}
void glDeleteSamplers(GLsizei count, const GLuint* names) {
  delete_objects(CALL_DRIVER(glDeleteSamplers), count, names);
}
void glDeleteProgram(GLuint program) { CALL_DRIVER(glDeleteProgram)(count_object(program, -1)); }
void glDeleteShader(GLuint shader) { CALL_DRIVER(glDeleteShader)(count_object(shader, -1)); }
// These two are interposed only because the driver allocates and frees memory in them.
void glUseProgram(GLuint program) { CALL_DRIVER(glUseProgram)(program); }
void glDetachShader(GLuint program, GLuint shader) { CALL_DRIVER(glDetachShader)(program, shader); }

void glLinkProgram(GLuint program) {
  if (!inject_gl_failure()) CALL_DRIVER(glLinkProgram)(program);
}

void glBufferData(GLenum target, GLsizeiptr size, const void* data, GLenum usage) {
  if (!inject_gl_failure()) CALL_DRIVER(glBufferData)(target, size, data, usage);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

#include "core/error.h"
#include "runtime/gles/bindings.h"
#include "runtime/gles/owned_context.h"

namespace tarn {
namespace {

// GL cannot set the error flag directly, so this makes a harmless invalid call that raises the same error.
void raise_gl_error(GLenum error) {
  if (error == GL_INVALID_ENUM) {
    glEnable(GL_NONE);
  } else if (error == GL_INVALID_VALUE) {
    glLineWidth(0);
  } else if (error != GL_NO_ERROR) {
    glUniform1i(-2, 0);
  }
}

// Identifies a context by a sampler with a unique parameter value. EGL may reuse a destroyed context's handle for a new
// one, in which Tarn's object names would refer to the app's objects.
class ContextSentinel {
 public:
  ContextSentinel() {
    static std::atomic<int> instance_count = 0;
    glGenSamplers(1, &sampler_);
    // The error flag is read only after a failure, because it may hold an error of the app's.
    if (sampler_ == 0) check_gl("create a sampler");
    glSamplerParameterf(sampler_, GL_TEXTURE_MAX_LOD, 1000.5F + static_cast<float>(++instance_count));
    value_ = read_value();
  }

  [[nodiscard]] bool is_in_current_context() const {
    return glIsSampler(sampler_) == GL_TRUE && read_value() == value_;
  }
  void destroy() const { glDeleteSamplers(1, &sampler_); }

 private:
  [[nodiscard]] float read_value() const {
    float value = 0;
    glGetSamplerParameterfv(sampler_, GL_TEXTURE_MAX_LOD, &value);
    return value;
  }

  GLuint sampler_ = 0;
  float value_ = 0;
};

// Wraps the app's context. It never queries the reset status, which GL may report only once, and which the app needs.
class BorrowedContext final : public GlContext {
 public:
  BorrowedContext()
      : GlContext(eglGetCurrentDisplay()),
        context_(eglGetCurrentContext()),
        app_bindings_(has_gl_extension(kExternalTextureExtension)) {
    detect_workarounds();
  }

  ~BorrowedContext() override {
    // This fails if the app has destroyed its context, which has also deleted Tarn's objects.
    static_cast<void>(catch_as_status("BorrowedContext", [&] {
      if (display_sentinel().was_terminated()) return;
      if (can_make_current()) {
        const CurrentContext current(*this);
        sentinel_.destroy();
        return;
      }
      OwnedContext sharing_context(display(), context_);
      const CurrentContext current(sharing_context);
      if (!sentinel_.is_in_current_context()) return;
      run_pending_cleanups();
      sentinel_.destroy();
    }));
  }

 private:
  [[nodiscard]] bool can_make_current() const override { return eglGetCurrentContext() == context_; }

  void enter() override {
    if (!can_make_current()) {
      throw_error(StatusCode::NotReady, "the borrowed GL context is not current on this thread; make it current");
    }
    if (!sentinel_.is_in_current_context()) throw_context_lost();
    // glUseProgram would fail, and a KHR_no_error context would not report that.
    if (get_gl_integer(GL_TRANSFORM_FEEDBACK_ACTIVE) != 0 && get_gl_integer(GL_TRANSFORM_FEEDBACK_PAUSED) == 0) {
      throw_error(StatusCode::NotReady, "transform feedback is active in the borrowed GL context; pause it first");
    }
    app_error_ = discard_gl_errors();
    if (app_error_ == kContextLost) throw_context_lost();
    // Only this error can come from a KHR_no_error context, where raise_gl_error() would be undefined behavior.
    if (app_error_ == GL_OUT_OF_MEMORY) check_gl_error(app_error_, "use the borrowed GL context");
    app_bindings_.save();
  }

  // The app's shaders may have written the object.
  void wait_for_app() override {
    if (!std::exchange(has_waited_, true)) issue_barrier(GL_ALL_BARRIER_BITS);
  }

  void leave() noexcept override {
    has_waited_ = false;
    app_bindings_.restore();
    discard_gl_errors();
    raise_gl_error(app_error_);
  }

  EGLContext context_;
  ContextSentinel sentinel_;
  // These members hold the state of the call in progress.
  GlBindings app_bindings_;
  GLenum app_error_ = GL_NO_ERROR;
  bool has_waited_ = false;
};

}  // namespace

OpenedContext open_borrowed_context() {
  // This check comes first, because the later calls are invalid before OpenGL ES 3.1.
  require_compute_shaders();
  const auto context = std::make_shared<BorrowedContext>();
  const CurrentContext current(*context);
  if (context->workarounds().clear_framebuffer_once) {
    const auto app_framebuffer = static_cast<GLuint>(get_gl_integer(GL_DRAW_FRAMEBUFFER_BINDING));
    const GLuint dummy_framebuffer = clear_dummy_framebuffer();
    glBindFramebuffer(GL_DRAW_FRAMEBUFFER, app_framebuffer);
    glDeleteFramebuffers(1, &dummy_framebuffer);
  }
  return {context, query_driver()};
}

}  // namespace tarn

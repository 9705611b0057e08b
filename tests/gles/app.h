#pragma once

// Simulates an app that has its own renderer.

#include <EGL/egl.h>
#include <GLES3/gl31.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/gles.h"
#include "tests/support/contexts.h"

namespace tarn::test {

std::string get_property(const Context& context, std::string_view name);

// An app's context and surfaces, on the display that Tarn uses. They are current for the object's lifetime.
class App {
 public:
  explicit App(EGLenum api = EGL_OPENGL_ES_API, bool reports_resets = false, bool skips_errors = false);
  App(const App&) = delete;
  App& operator=(const App&) = delete;
  ~App();

  void make_current() const;
  void release() const;
  [[nodiscard]] bool is_current() const;
  [[nodiscard]] EGLContext context() const { return context_; }

 private:
  EGLDisplay display_;
  EGLContext context_;
  EGLSurface draw_;
  EGLSurface read_;
};

// These use the current context and change its bindings. The objects that they create are deleted with the context.
GLuint make_buffer(std::span<const std::byte> contents);
std::vector<std::byte> read_buffer(GLuint buffer);
gles::Texture make_texture(int width, int height, GLenum format = GL_RGBA8);
// Returns RGBA texels, row 0 first, read through a framebuffer.
std::vector<float> read_texels(const gles::Texture& texture);
// The program fills the viewport with the color of the first texel of texture unit 0.
GLuint make_drawing_program();
// Returns the total number of buffers, programs and samplers.
int count_gl_objects();

// A test with an App, whose parameter is "owned", "shared", "shared_async" or "borrowed".
class AppTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  static gles::ContextMode mode();
  // The guaranteed offset alignment exposes errors that llvmpipe's smaller alignment would hide.
  static Context create_test_context(const ContextOptions& options = {.guaranteed_limits = true});
  const Context& context();

  std::optional<App> app;

 private:
  std::optional<Context> context_;
};

}  // namespace tarn::test

// NOLINTBEGIN(bugprone-macro-parentheses): a class name cannot have them.
#define TARN_APP_SUITE(Suite, ...)               \
  class Suite : public ::tarn::test::AppTest {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), ::tarn::test::parameter_name)
// NOLINTEND(bugprone-macro-parentheses)

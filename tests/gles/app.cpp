#include "tests/gles/app.h"

#include <EGL/eglext.h>

#include <algorithm>
#include <array>

#include "runtime/gles/displays.h"
#include "tests/support/status.h"

namespace tarn::test {

std::string get_property(const Context& context, std::string_view name) {
  for (const DeviceProperty& entry : context.properties()) {
    if (entry.name == name) return entry.value;
  }
  return "";
}

App::App(EGLenum api, bool reports_resets, bool skips_errors) {
  const std::vector<DisplaySource> sources = list_display_sources();
  const std::string name = get_property(*shared_context("gles"), "EGL display");
  display_ = open_display(*std::ranges::find(sources, name, &DisplaySource::name));
  const std::array<EGLint, 7> config_attributes{EGL_RENDERABLE_TYPE,
                                                api == EGL_OPENGL_API ? EGL_OPENGL_BIT : EGL_OPENGL_ES2_BIT,
                                                EGL_SURFACE_TYPE,
                                                EGL_PBUFFER_BIT,
                                                EGL_RED_SIZE,
                                                8,
                                                EGL_NONE};
  std::vector<EGLint> attributes{EGL_CONTEXT_CLIENT_VERSION, 3};
  if (reports_resets) {
    attributes.append_range(
        std::array{EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT, EGL_LOSE_CONTEXT_ON_RESET_EXT});
  }
  if (skips_errors) attributes.append_range(std::array{EGL_CONTEXT_OPENGL_NO_ERROR_KHR, EGL_TRUE});
  attributes.push_back(EGL_NONE);
  const std::array<EGLint, 5> size{EGL_WIDTH, 4, EGL_HEIGHT, 4, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint config_count = 0;
  eglBindAPI(api);
  eglChooseConfig(display_, config_attributes.data(), &config, 1, &config_count);
  context_ = eglCreateContext(display_, config, EGL_NO_CONTEXT, attributes.data());
  draw_ = eglCreatePbufferSurface(display_, config, size.data());
  read_ = eglCreatePbufferSurface(display_, config, size.data());
  make_current();
}

App::~App() {
  release();
  eglDestroySurface(display_, draw_);
  eglDestroySurface(display_, read_);
  eglDestroyContext(display_, context_);
  eglBindAPI(EGL_OPENGL_ES_API);
}

void App::make_current() const { eglMakeCurrent(display_, draw_, read_, context_); }

void App::release() const { eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT); }

bool App::is_current() const {
  return context_ != EGL_NO_CONTEXT && eglGetCurrentContext() == context_ && eglGetCurrentDisplay() == display_ &&
         eglGetCurrentSurface(EGL_DRAW) == draw_ && eglGetCurrentSurface(EGL_READ) == read_;
}

GLuint make_buffer(std::span<const std::byte> contents) {
  GLuint buffer = 0;
  glGenBuffers(1, &buffer);
  glBindBuffer(GL_ARRAY_BUFFER, buffer);
  glBufferData(GL_ARRAY_BUFFER, std::ssize(contents), contents.data(), GL_DYNAMIC_DRAW);
  return buffer;
}

std::vector<std::byte> read_buffer(GLuint buffer) {
  GLint size = 0;
  glBindBuffer(GL_ARRAY_BUFFER, buffer);
  glGetBufferParameteriv(GL_ARRAY_BUFFER, GL_BUFFER_SIZE, &size);
  const auto* const data = static_cast<const std::byte*>(glMapBufferRange(GL_ARRAY_BUFFER, 0, size, GL_MAP_READ_BIT));
  if (data == nullptr) return {};
  std::vector<std::byte> contents(data, data + size);
  glUnmapBuffer(GL_ARRAY_BUFFER);
  return contents;
}

gles::Texture make_texture(int width, int height, GLenum format) {
  gles::Texture texture{.width = width, .height = height};
  glGenTextures(1, &texture.name);
  glBindTexture(GL_TEXTURE_2D, texture.name);
  glTexStorage2D(GL_TEXTURE_2D, 1, format, width, height);
  return texture;
}

std::vector<float> read_texels(const gles::Texture& texture) {
  GLuint framebuffer = 0;
  GLint type = 0;
  glGenFramebuffers(1, &framebuffer);
  glBindFramebuffer(GL_READ_FRAMEBUFFER, framebuffer);
  glFramebufferTexture2D(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture.name, 0);
  glGetFramebufferAttachmentParameteriv(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0,
                                        GL_FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE, &type);
  std::vector<float> texels(static_cast<std::size_t>(texture.width * texture.height * 4));
  if (type == GL_FLOAT) {
    glReadPixels(0, 0, texture.width, texture.height, GL_RGBA, GL_FLOAT, texels.data());
  } else {
    std::vector<std::uint8_t> bytes(texels.size());
    glReadPixels(0, 0, texture.width, texture.height, GL_RGBA, GL_UNSIGNED_BYTE, bytes.data());
    std::ranges::transform(bytes, texels.begin(), [](std::uint8_t byte) { return static_cast<float>(byte) / 255; });
  }
  glDeleteFramebuffers(1, &framebuffer);
  return texels;
}

GLuint make_drawing_program() {
  const GLuint program = glCreateProgram();
  const auto attach = [&](GLenum stage, const char* source) {
    const GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  };
  attach(GL_VERTEX_SHADER, R"(#version 310 es
    void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); })");
  attach(GL_FRAGMENT_SHADER, R"(#version 310 es
    layout(binding = 0) uniform highp sampler2D source_texture;
    out highp vec4 color;
    void main() { color = texelFetch(source_texture, ivec2(0), 0); })");
  glLinkProgram(program);
  return program;
}

int count_gl_objects() {
  constexpr GLuint kMaxName = 2000;
  int count = 0;
  for (GLuint name = 1; name < kMaxName; ++name) count += glIsBuffer(name) + glIsProgram(name) + glIsSampler(name);
  return count;
}

void AppTest::SetUp() {
  if (const Result<Context>& gles_context = shared_context("gles"); gles_context.ok()) {
    app.emplace();
  } else {
    report_missing_backend(Backend::Gles, gles_context.status());
  }
}

gles::ContextMode AppTest::mode() {
  using enum gles::ContextMode;
  const std::string& name = GetParam();
  return name == "owned" ? Owned : name == "shared" ? Shared : name == "shared_async" ? SharedAsync : Borrowed;
}

Context AppTest::create_test_context(const ContextOptions& options) {
  return get_value(gles::create_context(mode(), options));
}

const Context& AppTest::context() {
  if (!context_) context_ = create_test_context();
  return *context_;
}

}  // namespace tarn::test

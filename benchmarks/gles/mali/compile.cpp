// Compiles and links the compute shader in each file named, so that Mesa prints its statistics. It stands apart from
// the library so that a cross build of it takes a second.

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>
#include <string>

namespace {

bool make_context() {
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, nullptr);
  if (eglInitialize(display, nullptr, nullptr) == EGL_FALSE) return false;
  const std::array<EGLint, 5> version{EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1, EGL_NONE};
  EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version.data());
  return context != EGL_NO_CONTEXT && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context) == EGL_TRUE;
}

void compile(const char* path) {
  std::stringstream file;
  file << std::ifstream(path).rdbuf();
  const std::string source = file.str();
  const char* text = source.c_str();

  // Mesa's statistics go to stderr, so these lines frame them there.
  std::cerr << "file " << path << '\n';
  const GLuint program = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &text);
  GLint linked = GL_FALSE;
  glGetProgramiv(program, GL_LINK_STATUS, &linked);
  std::array<char, 4096> log{};
  glGetProgramInfoLog(program, log.size(), nullptr, log.data());
  std::cerr << (linked == GL_TRUE ? "linked" : log.data()) << '\n';
  glDeleteProgram(program);
}

}  // namespace

int main(int count, char** arguments) {
  // Mesa lists code on stdout, and that must stay between the same lines.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
  if (!make_context()) {
    std::cerr << "no OpenGL ES 3.1 context: EGL error 0x" << std::hex << eglGetError() << '\n';
    return 1;
  }
  std::cerr << "renderer " << glGetString(GL_RENDERER) << ", " << glGetString(GL_VERSION) << '\n';
  for (const char* path : std::span(arguments, count).subspan(1)) compile(path);
}

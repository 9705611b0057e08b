#include "runtime/gles/gl.h"

#include <algorithm>
#include <ranges>

#include "core/error.h"

namespace tarn {

void check_gl(std::string_view action) { check_gl_error(discard_gl_errors(), action); }

GLenum discard_gl_errors() {
  // A driver may keep one flag per error code, and a lost context may report errors indefinitely.
  constexpr int kMaxErrorFlags = 8;
  GLenum most_severe = GL_NO_ERROR;
  for (int i = 0; i < kMaxErrorFlags; ++i) {
    const GLenum error = glGetError();
    if (error == GL_NO_ERROR) break;
    most_severe = std::max(most_severe, error);
  }
  return most_severe;
}

void check_gl_error(GLenum error, std::string_view action) {
  if (error == GL_NO_ERROR) return;
  if (error == GL_OUT_OF_MEMORY) throw_error(StatusCode::OutOfMemory, "cannot {}: the GPU is out of memory", action);
  if (error != kContextLost) throw_error(StatusCode::DeviceError, "cannot {}: GL error {:#06x}", action, error);
  throw_error(StatusCode::DeviceError, "cannot {}: the GL context was lost; create a new Context", action);
}

std::string_view get_gl_string(GLenum name) {
  const GLubyte* text = glGetString(name);
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

std::int64_t get_gl_integer(GLenum name) {
  GLint64 value = 0;
  glGetInteger64v(name, &value);
  return value;
}

bool contains_extension(const char* extensions, std::string_view name) {
  const auto equals_name = [&](const auto& word) { return std::ranges::equal(word, name); };
  return extensions != nullptr &&
         std::ranges::any_of(std::views::split(std::string_view(extensions), ' '), equals_name);
}

bool has_gl_extension(std::string_view name) {
  return contains_extension(reinterpret_cast<const char*>(glGetString(GL_EXTENSIONS)), name);
}

}  // namespace tarn

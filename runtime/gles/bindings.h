#pragma once

#include <array>

#include "core/gles_kernel.h"
#include "runtime/gles/gl.h"

namespace tarn {

// A snapshot of all the context state that Tarn changes. The defaults match a new context.
class GlBindings {
 public:
  explicit GlBindings(bool has_external_textures) : has_external_textures_(has_external_textures) {}

  // Reads the current context's state, and leaves texture unit 0 active.
  void save();
  void restore() const;

 private:
  struct BufferBinding {
    GLint buffer = 0;
    GLint64 start = 0;
    GLint64 size = 0;
  };
  struct ImageBinding {
    GLint texture = 0;
    GLint level = 0;
    GLint layered = GL_FALSE;
    GLint layer = 0;
    GLint access = GL_READ_ONLY;
    GLint format = GL_R32UI;
  };

  bool has_external_textures_;
  GLint program_ = 0;
  std::array<BufferBinding, kMaxGlesBindings> storage_ranges_{};
  GLint storage_buffer_ = 0;
  GLint copy_buffer_ = 0;
  GLint active_texture_ = GL_TEXTURE0;
  // These are the bindings of texture unit 0 and image unit 0.
  GLint texture_ = 0;
  GLint external_texture_ = 0;
  GLint sampler_ = 0;
  ImageBinding image_;
};

}  // namespace tarn

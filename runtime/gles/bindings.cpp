#include "runtime/gles/bindings.h"

namespace tarn {
namespace {

// Returns 0 if the object was deleted after save(), because binding its name would fail or create a new object.
GLuint get_live_name(GLint saved, decltype(&glIsBuffer) exists) {
  const auto name = static_cast<GLuint>(saved);
  return name != 0 && exists(name) == GL_TRUE ? name : 0;
}

}  // namespace

void GlBindings::save() {
  glGetIntegerv(GL_CURRENT_PROGRAM, &program_);
  for (GLuint i = 0; i < storage_ranges_.size(); ++i) {
    glGetIntegeri_v(GL_SHADER_STORAGE_BUFFER_BINDING, i, &storage_ranges_[i].buffer);
    glGetInteger64i_v(GL_SHADER_STORAGE_BUFFER_START, i, &storage_ranges_[i].start);
    glGetInteger64i_v(GL_SHADER_STORAGE_BUFFER_SIZE, i, &storage_ranges_[i].size);
  }
  glGetIntegerv(GL_SHADER_STORAGE_BUFFER_BINDING, &storage_buffer_);
  glGetIntegerv(GL_COPY_WRITE_BUFFER_BINDING, &copy_buffer_);

  glGetIntegerv(GL_ACTIVE_TEXTURE, &active_texture_);
  glActiveTexture(GL_TEXTURE0);
  glGetIntegerv(GL_TEXTURE_BINDING_2D, &texture_);
  if (has_external_textures_) glGetIntegerv(kExternalTextureBinding, &external_texture_);
  glGetIntegerv(GL_SAMPLER_BINDING, &sampler_);

  glGetIntegeri_v(GL_IMAGE_BINDING_NAME, 0, &image_.texture);
  glGetIntegeri_v(GL_IMAGE_BINDING_LEVEL, 0, &image_.level);
  glGetIntegeri_v(GL_IMAGE_BINDING_LAYERED, 0, &image_.layered);
  glGetIntegeri_v(GL_IMAGE_BINDING_LAYER, 0, &image_.layer);
  glGetIntegeri_v(GL_IMAGE_BINDING_ACCESS, 0, &image_.access);
  glGetIntegeri_v(GL_IMAGE_BINDING_FORMAT, 0, &image_.format);
}

void GlBindings::restore() const {
  glUseProgram(get_live_name(program_, glIsProgram));
  for (GLuint i = 0; i < storage_ranges_.size(); ++i) {
    const BufferBinding& range = storage_ranges_[i];
    const GLuint buffer = get_live_name(range.buffer, glIsBuffer);
    if (buffer == 0 || range.size == 0) {
      glBindBufferBase(GL_SHADER_STORAGE_BUFFER, i, buffer);
    } else {
      glBindBufferRange(GL_SHADER_STORAGE_BUFFER, i, buffer, static_cast<GLintptr>(range.start),
                        static_cast<GLsizeiptr>(range.size));
    }
  }
  // The indexed bindings also set the generic binding, so it is restored after them.
  glBindBuffer(GL_SHADER_STORAGE_BUFFER, get_live_name(storage_buffer_, glIsBuffer));
  glBindBuffer(GL_COPY_WRITE_BUFFER, get_live_name(copy_buffer_, glIsBuffer));

  glBindTexture(GL_TEXTURE_2D, get_live_name(texture_, glIsTexture));
  if (has_external_textures_) glBindTexture(kExternalTexture, get_live_name(external_texture_, glIsTexture));
  glBindSampler(0, get_live_name(sampler_, glIsSampler));
  glActiveTexture(static_cast<GLenum>(active_texture_));
  glBindImageTexture(0, get_live_name(image_.texture, glIsTexture), image_.level,
                     static_cast<GLboolean>(image_.layered), image_.layer, static_cast<GLenum>(image_.access),
                     static_cast<GLenum>(image_.format));
}

}  // namespace tarn

#include "runtime/gles/textures.h"

#include "core/error.h"

namespace tarn {
namespace {

struct ImageFormat {
  GLenum value;
  std::string_view name;
};

ImageFormat get_image_format(TextureUse use) {
  if (use == TextureUse::WriteRgba8) return {GL_RGBA8, "GL_RGBA8"};
  if (use == TextureUse::WriteRgba16F) return {GL_RGBA16F, "GL_RGBA16F"};
  return {GL_RGBA32F, "GL_RGBA32F"};
}

bool is_external(const gles::Texture& texture) { return texture.target == gles::TextureTarget::External; }
GLenum get_target(const gles::Texture& texture) { return is_external(texture) ? kExternalTexture : GL_TEXTURE_2D; }

// These two functions query the bound 2-D texture.
GLint get_texture_parameter(GLenum name) {
  GLint value = 0;
  glGetTexParameteriv(GL_TEXTURE_2D, name, &value);
  return value;
}

GLint get_level_parameter(GLenum name) {
  GLint value = 0;
  glGetTexLevelParameteriv(GL_TEXTURE_2D, 0, name, &value);
  return value;
}

void check_writable(GLuint name, const ImageFormat& format) {
  if (get_texture_parameter(GL_TEXTURE_IMMUTABLE_FORMAT) == GL_FALSE) {
    throw_invalid_argument(
        "texture {} has mutable storage, which a shader cannot write; create it with glTexStorage2D, or attach an "
        "EGLImage with glEGLImageTargetTexStorageEXT",
        name);
  }
  if (const auto actual = static_cast<GLenum>(get_level_parameter(GL_TEXTURE_INTERNAL_FORMAT));
      actual != format.value) {
    throw_invalid_argument("texture {} has the format {:#06x}, but the function was configured for {}", name, actual,
                           format.name);
  }
}

// An unsupported filter makes the texture incomplete, and GL discards stores to an incomplete image.
void check_nearest_filters(GLuint name) {
  const GLint min_filter = get_texture_parameter(GL_TEXTURE_MIN_FILTER);
  if (get_texture_parameter(GL_TEXTURE_MAG_FILTER) != GL_NEAREST ||
      (min_filter != GL_NEAREST && min_filter != GL_NEAREST_MIPMAP_NEAREST)) {
    throw_invalid_argument("this GPU cannot filter 32-bit floats; set both filters of texture {} to GL_NEAREST", name);
  }
}

}  // namespace

TextureBinder::TextureBinder(const std::shared_ptr<GlContext>& context, TextureUse use) : use_(use) {
  const CurrentContext current(*context);
  can_filter_floats_ = has_gl_extension("GL_OES_texture_float_linear");
  if (writes_texture(use)) return;
  GLuint sampler = 0;
  glGenSamplers(1, &sampler);
  sampler_.emplace(context, sampler, [](GLuint name) { glDeleteSamplers(1, &name); });
  const GLint filter = use == TextureUse::SampleLinear ? GL_LINEAR : GL_NEAREST;
  glSamplerParameteri(sampler, GL_TEXTURE_MIN_FILTER, filter);
  glSamplerParameteri(sampler, GL_TEXTURE_MAG_FILTER, filter);
  glSamplerParameteri(sampler, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
  glSamplerParameteri(sampler, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
  check_gl("create a sampler");
}

// GL reports few of these errors: a shader would read black, or its stores would be discarded.
void TextureBinder::check(const gles::Texture& texture) const {
  const bool exists = glIsTexture(texture.name) == GL_TRUE;
  check_gl("find a texture");
  if (!exists) {
    throw_invalid_argument("there is no texture {}; only a shared or borrowed Context sees the app's (tarn/gles.h)",
                           texture.name);
  }
  glBindTexture(get_target(texture), texture.name);
  // A KHR_no_error context reports no error for the wrong target, but it leaves the target's binding unchanged.
  const std::int64_t bound_name =
      get_gl_integer(is_external(texture) ? kExternalTextureBinding : GL_TEXTURE_BINDING_2D);
  const GLenum error = discard_gl_errors();
  if (error != GL_INVALID_OPERATION) check_gl_error(error, "bind a texture");
  if (bound_name != texture.name) {
    throw_invalid_argument("texture {} is not {} texture", texture.name,
                           is_external(texture) ? "an external" : "a 2-D");
  }
  // The size and format of an external texture cannot be queried.
  if (is_external(texture)) return;

  const GLint width = get_level_parameter(GL_TEXTURE_WIDTH);
  const GLint height = get_level_parameter(GL_TEXTURE_HEIGHT);
  if (width != texture.width || height != texture.height) {
    throw_invalid_argument("texture {} is {} wide and {} high, not {} and {}", texture.name, width, height,
                           texture.width, texture.height);
  }
  if (get_texture_parameter(GL_TEXTURE_BASE_LEVEL) != 0)
    throw_invalid_argument("texture {} has a base level other than 0", texture.name);
  if (writes_texture(use_)) {
    check_writable(texture.name, get_image_format(use_));
    if (use_ == TextureUse::WriteRgba32F && !can_filter_floats_) check_nearest_filters(texture.name);
    return;
  }
  if (get_level_parameter(GL_TEXTURE_DEPTH_SIZE) != 0)
    throw_invalid_argument("texture {} holds depths, not colors", texture.name);
  if (const GLint type = get_level_parameter(GL_TEXTURE_RED_TYPE); type == GL_INT || type == GL_UNSIGNED_INT) {
    throw_invalid_argument("texture {} holds integers, but it must be normalized or floating-point", texture.name);
  }
  if (use_ == TextureUse::SampleLinear && !can_filter_floats_ && get_level_parameter(GL_TEXTURE_RED_SIZE) == 32) {
    throw_error(StatusCode::Unsupported, "this GPU cannot filter texture {}, which holds 32-bit floats", texture.name);
  }
}

void TextureBinder::bind(const gles::Texture& texture) const {
  if (sampler_) {
    glBindTexture(get_target(texture), texture.name);
    glBindSampler(0, sampler_->name());
  } else {
    glBindImageTexture(0, texture.name, 0, GL_FALSE, 0, GL_WRITE_ONLY, get_image_format(use_).value);
  }
}

}  // namespace tarn

#pragma once

#include <GLES3/gl31.h>

#include <cstdint>
#include <string_view>

namespace tarn {

// GL_TEXTURE_EXTERNAL_OES.
inline constexpr GLenum kExternalTexture = 0x8D65;
// GL_TEXTURE_BINDING_EXTERNAL_OES.
inline constexpr GLenum kExternalTextureBinding = 0x8D67;
inline constexpr std::string_view kExternalTextureExtension = "GL_OES_EGL_image_external_essl3";
// GL_CONTEXT_LOST, from OpenGL ES 3.2 and KHR_robustness.
inline constexpr GLenum kContextLost = 0x0507;

// Throws if a GL call has failed since the last check. `action` completes "cannot ...".
void check_gl(std::string_view action);
// These are the two steps of check_gl(). The first clears all errors, and returns the most severe.
GLenum discard_gl_errors();
void check_gl_error(GLenum error, std::string_view action);

// `extensions` is a space-separated list, or null.
bool contains_extension(const char* extensions, std::string_view name);

// These query the current context.
std::string_view get_gl_string(GLenum name);
std::int64_t get_gl_integer(GLenum name);
bool has_gl_extension(std::string_view name);

}  // namespace tarn

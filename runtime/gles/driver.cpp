#include "runtime/gles/driver.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "runtime/gles/gl.h"

namespace tarn {
namespace {

GlesLimits query_limits() {
  // Shaders index a block's bytes with signed 32-bit integers, and some drivers report 2 GiB or more.
  constexpr std::int64_t kMaxBlockBytes = std::int64_t{1} << 30;
  std::array<GLint, 3> max_group_counts{};
  for (GLuint axis = 0; axis < max_group_counts.size(); ++axis) {
    glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_COUNT, axis, &max_group_counts[axis]);
  }
  return {.invocations_per_group = get_gl_integer(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
          .groups_per_axis = std::ranges::min(max_group_counts),
          .storage_blocks = get_gl_integer(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
          .storage_block_bytes = std::min(get_gl_integer(GL_MAX_SHADER_STORAGE_BLOCK_SIZE), kMaxBlockBytes),
          .offset_alignment = get_gl_integer(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT),
          .shared_bytes = get_gl_integer(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE),
          .texture_size = get_gl_integer(GL_MAX_TEXTURE_SIZE),
          .external_textures = has_gl_extension(kExternalTextureExtension)};
}

}  // namespace

// The version string is used because every context can return it without an error.
bool has_compute_shaders() {
  const std::string_view version = get_gl_string(GL_VERSION);
  return version.starts_with("OpenGL ES ") && version >= "OpenGL ES 3.1";
}

void require_compute_shaders() {
  if (has_compute_shaders()) return;
  throw_error(StatusCode::Unavailable, "{} has only {}, not OpenGL ES 3.1", get_gl_string(GL_RENDERER),
              get_gl_string(GL_VERSION));
}

Driver query_driver() {
  require_compute_shaders();
  Driver driver{.renderer = std::string(get_gl_string(GL_RENDERER)),
                .vendor = std::string(get_gl_string(GL_VENDOR)),
                .version = std::string(get_gl_string(GL_VERSION))};
  driver.limits = query_limits();
  check_gl("read the device's limits");
  return driver;
}

bool is_software_renderer(std::string_view renderer) {
  constexpr std::array kNames{"llvmpipe", "softpipe", "SwiftShader", "Microsoft Basic Render"};
  return std::ranges::any_of(kNames, [&](const char* name) { return renderer.contains(name); });
}

}  // namespace tarn

#pragma once

// Queries of the driver's identity and limits.

#include <string>
#include <string_view>

#include "core/gles_kernel.h"

namespace tarn {

struct Driver {
  std::string renderer{};
  std::string vendor{};
  std::string version{};
  GlesLimits limits{};
};

// These query the current context. The last two throw Unavailable unless it is OpenGL ES 3.1 or later.
bool has_compute_shaders();
void require_compute_shaders();
Driver query_driver();

bool is_software_renderer(std::string_view renderer);

}  // namespace tarn

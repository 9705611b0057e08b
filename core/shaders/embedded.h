#pragma once

#include <span>
#include <string_view>

namespace tarn {

// A shader of this directory, as shader_list.py preprocesses it.
struct EmbeddedShader {
  std::string_view name;
  // The source text after the #version line and the variant's defines.
  std::string_view body;
  // Each variant is its sorted "NAME=VALUE" defines, separated by spaces.
  std::span<const std::string_view> variants;
};

// The build generates the definition when it includes the GLES backend.
std::span<const EmbeddedShader> embedded_shaders();

}  // namespace tarn

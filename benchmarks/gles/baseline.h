#pragma once

// The baseline shaders for comparison with Tarn's. They use GL directly, with none of Tarn's scheduling.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "benchmarks/common/case.h"
#include "runtime/gles/gl_buffer.h"

namespace tarn::bench {

struct BaselineShader {
  std::string source{};
  std::array<std::uint32_t, 3> groups{1, 1, 1};
  std::size_t input_bytes = 0;
  std::size_t output_bytes = 0;
};

// Two-dimensional Max and Average, in F32, F16 and QU8, with no other option.
bool is_supported_by_baseline(const Case& test_case);
BaselineShader baseline_shader(const Case& test_case);
BaselineShader copy_shader(const Case& test_case);

// Converts a dense tensor to the baseline's layout: planes of four channels, padded with zeros.
std::vector<std::byte> pack_channel_planes(const TensorInfo& info, std::span<const std::byte> bytes);

class BaselineRunner {
 public:
  BaselineRunner(const std::shared_ptr<GlContext>& context, const BaselineShader& shader,
                 std::span<const std::byte> input);

  // Dispatches the shader `times` times, and waits.
  void run(int times) const;
  std::vector<std::byte> output();

 private:
  std::shared_ptr<GlContext> context_;
  BaselineShader shader_;
  GlBuffer input_;
  GlBuffer output_;
  // The program is deleted with the context.
  GLuint program_ = 0;
};

}  // namespace tarn::bench

#include "benchmarks/gles/baseline.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/gles_kernel.h"

namespace tarn::bench {

// SConscript embeds the .comp files.
extern const char* const kBaselineText;
extern const char* const kCopyText;

namespace {

std::int64_t count_channel_planes(const TensorInfo& info) {
  return info.shape[0] * ceil_div<std::int64_t>(info.shape[channel_axis(info)], 4);
}

std::size_t bytes_in_planes(const TensorInfo& info) {
  return static_cast<std::size_t>(count_channel_planes(info) * spatial_shape(info).elements()) * 4 *
         element_size(info.type);
}

std::string define(std::string_view name, const auto& value) { return tarn::format("#define {} {}\n", name, value); }

std::string define(std::string_view name, const Dims& pair) {
  return define(name, tarn::format("ivec2({}, {})", pair[1], pair[0]));
}

std::uint32_t count_groups(std::int64_t invocations, std::int64_t group) {
  return static_cast<std::uint32_t>(ceil_div(invocations, group));
}

}  // namespace

bool is_supported_by_baseline(const Case& test_case) {
  return test_case.task == Task::Pool && test_case.input.shape.size() == 4 &&
         test_case.pooling.type != PoolingType::L2 && test_case.input.type != DataType::QS8 &&
         test_case.input.type != DataType::QS16 && test_case.pooling.output_size.empty() &&
         test_case.pooling.divisor == 0 && test_case.pooling.clamp == Clamp{} && !test_case.output_quantization &&
         (test_case.pooling.exclude_padding || test_case.pooling.size.empty());
}

BaselineShader baseline_shader(const Case& test_case) {
  const PoolingInfo pooling = get_explicit_pooling(test_case).value_or(test_case.pooling);
  const Dims output = spatial_shape(test_case.output());
  const auto side = [](std::int64_t outputs) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::min<std::int64_t>(outputs, 8))));
  };
  const std::int64_t width = side(output[1]);
  const std::int64_t height = side(output[0]);
  const std::int64_t depth = kGlesGroupSize / (width * height);
  const std::int64_t planes = count_channel_planes(test_case.input);
  return {"#version 310 es\n" + define("GROUP_X", width) + define("GROUP_Y", height) + define("GROUP_Z", depth) +
              define("PLANES", planes) + define("ELEMENT_BYTES", element_size(test_case.input.type)) +
              define("IS_MAX", pooling.type == PoolingType::Max) + define("INPUT", spatial_shape(test_case.input)) +
              define("OUTPUT", output) + define("WINDOW", pooling.size) + define("STRIDE", pooling.stride) +
              define("PAD", pooling.padding.begin) + kBaselineText,
          {count_groups(output[1], width), count_groups(output[0], height), count_groups(planes, depth)},
          bytes_in_planes(test_case.input),
          bytes_in_planes(test_case.output())};
}

BaselineShader copy_shader(const Case& test_case) {
  const std::int64_t inputs = ceil_div(static_cast<std::int64_t>(test_case.input.bytes()), kVec4Bytes);
  const std::int64_t outputs = ceil_div(static_cast<std::int64_t>(test_case.output().bytes()), kVec4Bytes);
  const std::int64_t invocations = std::max(outputs, inputs / 4);
  return {"#version 310 es\n" + define("INPUT_VEC4S", inputs) + define("OUTPUT_VEC4S", outputs) +
              define("INVOCATIONS", invocations) + kCopyText,
          {count_groups(invocations, kGlesGroupSize), 1, 1},
          test_case.input.bytes(),
          test_case.output().bytes()};
}

std::vector<std::byte> pack_channel_planes(const TensorInfo& info, std::span<const std::byte> bytes) {
  const auto channels = static_cast<std::size_t>(info.shape[channel_axis(info)]);
  const auto pixel_count = static_cast<std::size_t>(spatial_shape(info).elements());
  const std::size_t size = element_size(info.type);
  const bool channels_last = info.layout == Layout::NHWC;
  std::vector<std::byte> planes(bytes_in_planes(info));
  for (std::size_t i = 0; i < bytes.size() / size; ++i) {
    const std::size_t channel = (channels_last ? i : i / pixel_count) % channels;
    const std::size_t pixel = (channels_last ? i / channels : i) % pixel_count;
    const std::size_t plane = (i / (pixel_count * channels) * ceil_div<std::size_t>(channels, 4)) + (channel / 4);
    std::ranges::copy(bytes.subspan(i * size, size),
                      &planes[((((plane * pixel_count) + pixel) * 4) + (channel % 4)) * size]);
  }
  return planes;
}

BaselineRunner::BaselineRunner(const std::shared_ptr<GlContext>& context, const BaselineShader& shader,
                               std::span<const std::byte> input)
    : context_(context), shader_(shader), input_(context, shader.input_bytes), output_(context, shader.output_bytes) {
  input_.write(0, input);
  const CurrentContext current(*context_);
  const char* text = shader_.source.c_str();
  program_ = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &text);
  glUseProgram(program_);
  check_gl("compile a benchmark's shader");
}

void BaselineRunner::run(int times) const {
  const CurrentContext current(*context_);
  for (int i = 0; i < times; ++i) {
    // As between the layers of a network.
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    glUseProgram(program_);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, output_.location().name);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, input_.location().name);
    glDispatchCompute(shader_.groups[0], shader_.groups[1], shader_.groups[2]);
  }
  glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
  glFinish();
  check_gl("run a benchmark's shader");
}

std::vector<std::byte> BaselineRunner::output() {
  std::vector<std::byte> bytes(shader_.output_bytes);
  output_.read(0, bytes);
  return bytes;
}

}  // namespace tarn::bench

#include "core/kernels/tensor_to_texture/tensor_to_texture.h"

#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor_validation.h"

namespace tarn {
namespace {

// These must match core/shaders/tensor_to_texture.comp.
constexpr std::int64_t kGroupWidth = 16;
constexpr std::int64_t kGroupHeight = kGlesGroupSize / kGroupWidth;

enum class ElementKind : std::int32_t { Float, Half, Signed, Unsigned };

struct Parameters {
  std::int32_t width;
  std::int32_t height;
  std::int32_t first_x;
  std::int32_t first_y;
  std::int32_t y_direction;
  std::int32_t x_bytes;
  std::int32_t y_bytes;
  std::int32_t channel_bytes;
  std::int32_t channels;
  ElementKind element;
  std::int32_t bits;
  std::int32_t zero_point;
  float scale;
  float bias;
};

struct Format {
  const char* name;
  TextureUse use;
};

// The rows are in the order of gles::TextureFormat.
constexpr std::array<Format, 3> kFormats{
    {{"rgba8", TextureUse::WriteRgba8}, {"rgba16f", TextureUse::WriteRgba16F}, {"rgba32f", TextureUse::WriteRgba32F}}};

ElementKind get_element_kind(DataType type) {
  if (type == DataType::F32) return ElementKind::Float;
  if (type == DataType::F16) return ElementKind::Half;
  return type == DataType::QU8 ? ElementKind::Unsigned : ElementKind::Signed;
}

std::int32_t narrow(std::int64_t value) { return static_cast<std::int32_t>(value); }

// `rectangle` is {rows, columns}.
GlesDispatch make_dispatch(const Operand& input, const gles::TensorToTextureInfo& info, const Box& rectangle) {
  const TensorInfo& tensor = input.info;
  const std::size_t y = first_spatial_axis(tensor);
  Box region{Dims::filled(4, 0), tensor.shape};
  for (std::size_t i = 0; i < 2; ++i) {
    region.origin[y + i] = rectangle.origin[i];
    region.size[y + i] = rectangle.size[i];
  }
  const Dims strides = get_strides(tensor);
  const auto element_bytes = static_cast<std::int64_t>(element_size(tensor.type));
  const Quantization quantization = is_quantized(tensor.type) ? tensor.quantization : Quantization{};
  const Parameters parameters{
      .width = narrow(rectangle.size[1]),
      .height = narrow(rectangle.size[0]),
      .first_x = narrow(rectangle.origin[1]),
      .first_y = narrow(info.flip_rows ? tensor.shape[y] - 1 - rectangle.origin[0] : rectangle.origin[0]),
      .y_direction = info.flip_rows ? -1 : 1,
      .x_bytes = narrow(strides[y + 1] * element_bytes),
      .y_bytes = narrow(strides[y] * element_bytes),
      .channel_bytes = narrow(strides[channel_axis(tensor)] * element_bytes),
      .channels = narrow(tensor.shape[channel_axis(tensor)]),
      .element = get_element_kind(tensor.type),
      .bits = narrow(element_bytes * 8),
      .zero_point = quantization.zero_point,
      .scale = quantization.scale * info.scale,
      .bias = info.bias};
  return {.buffers = {{input.slot, byte_range(tensor, region)}},
          .uniforms = to_uniform_words(parameters),
          .groups = {ceil_div(rectangle.size[1], kGroupWidth), ceil_div(rectangle.size[0], kGroupHeight), 1}};
}

}  // namespace

gles::Texture check_tensor_to_texture(const TensorInfo& input, const gles::TensorToTextureInfo& info) {
  check_tensor(input, "input");
  if (input.type > DataType::S32) {
    throw_error(StatusCode::Unsupported, "input is {}, but it must be F32, F16, quantized or S32",
                to_string(input.type));
  }
  if (input.shape.size() != 4 || input.shape[0] != 1 || input.shape[channel_axis(input)] > 4) {
    throw_invalid_argument("input is {} {}, but a texture holds one 2-D image of 1 to 4 channels; take a view of it",
                           to_string(input.shape), to_string(input.layout));
  }
  if (static_cast<std::size_t>(info.format) >= kFormats.size()) {
    throw_invalid_argument("format has the unknown value {}", static_cast<int>(info.format));
  }
  if (!std::isfinite(info.scale) || !std::isfinite(info.bias)) {
    throw_invalid_argument("scale is {} and bias is {}, but both must be finite", info.scale, info.bias);
  }
  const Dims size = spatial_shape(input);
  return {.width = narrow(size[1]), .height = narrow(size[0])};
}

void plan_tensor_to_texture(const Operand& input, const gles::TensorToTextureInfo& info,
                            std::shared_ptr<const GlesRunInputs> run_inputs, Plan& plan) {
  const Target& target = plan.target();
  if (target.backend != Backend::Gles) throw_error(StatusCode::Unsupported, "only a GLES Context can write a texture");
  const Dims size = spatial_shape(input.info);
  if (size[0] > target.limits.texture_size || size[1] > target.limits.texture_size) {
    throw_error(StatusCode::Unsupported, "the image is {}, but a side of this device's textures is at most {}",
                to_string(size), target.limits.texture_size);
  }
  const Format& format = kFormats[static_cast<std::size_t>(info.format)];
  plan.add(tarn::format("tensor_to_texture: {} (gles)", format.name),
           GlesKernel{.variant = {"tensor_to_texture", {tarn::format("FORMAT={}", format.name)}},
                      .dispatches = split_into_blocks(size, {}, target.limits,
                                                      [&](const Box& box) { return make_dispatch(input, info, box); }),
                      .texture = format.use,
                      .run_inputs = std::move(run_inputs)});
}

}  // namespace tarn

#include "cli/operand.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "cli/error.h"
#include "cli/files/array_file.h"

namespace tarn::cli {
namespace {

// A result uses the first row for its DataType.
constexpr std::array<std::pair<Element, DataType>, 10> kTypes{{{Element::Float32, DataType::F32},
                                                               {Element::Float16, DataType::F16},
                                                               {Element::Uint8, DataType::QU8},
                                                               {Element::Int8, DataType::QS8},
                                                               {Element::Int16, DataType::QS16},
                                                               {Element::Int32, DataType::S32},
                                                               {Element::Bool, DataType::Bool},
                                                               {Element::Int64, DataType::S64},
                                                               {Element::Float64, DataType::F64},
                                                               {Element::Uint16, DataType::QS16}}};

// A uint16 value is stored as the QS16 value that is smaller by this bias.
constexpr std::int32_t kUint16Bias = 32768;

void toggle_bias(Array& array) {
  for (std::size_t high = 1; high < array.bytes.size(); high += 2) array.bytes[high] ^= std::byte{0x80};
}

std::size_t get_channel_axis(const TensorInfo& info) { return info.layout == Layout::NCHW ? 1 : info.shape.size() - 1; }

}  // namespace

Array narrow_to_int32(const Array& wide) {
  return convert_elements<std::int64_t, std::int32_t>(wide, Element::Int32, [](std::int64_t value) {
    if (!std::in_range<std::int32_t>(value))
      throw_input_error("it holds {}, but int64 values must fit in 32 bits", value);
    return static_cast<std::int32_t>(value);
  });
}

Element to_element(DataType type) {
  return std::ranges::find(kTypes, type, &std::pair<Element, DataType>::second)->first;
}

Array download(const Tensor& tensor) {
  const TensorInfo& info = tensor.info();
  Array array{to_element(info.type),
              {info.shape.begin(), info.shape.end()},
              Bytes(info.shape.elements() * element_size(info.type))};
  throw_if_failed(tensor.read(array.bytes));
  return array;
}

Operand::Operand(const std::string& path, std::optional<Layout> layout) {
  run_with_path_context(path, [&] {
    LoadedArray loaded = load_array(path);
    array_ = std::move(loaded.array);
    info_.layout = layout.value_or(loaded.is_image ? Layout::NHWC : Layout::NCHW);
    if (loaded.is_image) {
      if (info_.layout == Layout::NCHW) array_ = transpose(array_, {2, 0, 1});
      array_.shape.insert(array_.shape.begin(), 1);
    }
    if (array_.shape.empty() || array_.shape.size() > 5) {
      throw_input_error("it has {} axes, but 1 to 5 are needed", array_.shape.size());
    }
    has_only_spatial_axes_ = array_.shape.size() < 3;
    if (has_only_spatial_axes_) {
      array_.shape.insert(info_.layout == Layout::NCHW ? array_.shape.begin() : array_.shape.end(), 1);
      array_.shape.insert(array_.shape.begin(), 1);
    }
    if (array_.element == Element::Int64) array_ = narrow_to_int32(array_);
    if (array_.element == Element::Uint16) toggle_bias(array_);
    info_.shape = Dims(array_.shape);
    info_.type = std::ranges::find(kTypes, array_.element, &std::pair<Element, DataType>::first)->second;
    throw_if_failed(info_.validate());
  });
}

Quantization Operand::to_tensor_quantization(const Quantization& quantization) const {
  if (array_.element != Element::Uint16) return quantization;
  if (!std::in_range<std::uint16_t>(quantization.zero_point)) {
    throw_input_error("the zero point is {}, but uint16 values range from 0 to 65535", quantization.zero_point);
  }
  return {quantization.scale, quantization.zero_point - kUint16Bias};
}

Tensor Operand::upload(const Context& context, const Quantization& quantization) const {
  TensorInfo info = info_;
  info.quantization = to_tensor_quantization(quantization);
  Tensor tensor(context, info);
  throw_if_failed(tensor.allocate());
  throw_if_failed(tensor.write(array_.bytes));
  return tensor;
}

OutputFile Operand::encode(const Tensor& result, const std::string& path) const {
  const TensorInfo& info = result.info();
  Array array = download(result);
  if (array.element == Element::Int16 && array_.element == Element::Uint16) {
    array.element = Element::Uint16;
    toggle_bias(array);
  }

  const FileFormat format = get_format_by_extension(path).value();
  return run_with_path_context(path, [&] {
    if (format != FileFormat::Npy) {
      if (array.shape.size() != 4 || array.shape[0] != 1) {
        throw_input_error("an image needs a batch of 1 and two spatial axes, but the result is {}; write .npy instead",
                          to_string(info.shape));
      }
      array.shape.erase(array.shape.begin());
      if (info.layout == Layout::NCHW) array = transpose(array, {1, 2, 0});
    } else if (has_only_spatial_axes_) {
      array.shape.erase(array.shape.begin() + static_cast<std::ptrdiff_t>(get_channel_axis(info)));
      array.shape.erase(array.shape.begin());
    }
    return OutputFile{path, encode_array(array, format)};
  });
}

std::string format_summary(const Tensor& input, const Tensor& output, const IFunction& function) {
  std::string kernels = function.describe();
  if (!kernels.ends_with('\n')) kernels += '\n';
  return std::format("{} -> {} ({}, {})\n{}", to_string(input.info().shape), to_string(output.info().shape),
                     to_string(input.info().type), to_string(input.info().layout), kernels);
}

}  // namespace tarn::cli

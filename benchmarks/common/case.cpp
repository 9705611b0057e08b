#include "benchmarks/common/case.h"

#include <array>

#include "benchmarks/common/status.h"
#include "core/error.h"
#include "core/tensor_layout.h"

namespace tarn::bench {
namespace {

using enum PoolingType;

struct Layer {
  int height;
  int width;
  int channels;
  PoolingType type;
  int size;
  int stride;
  int padding;
  std::array<double, 6> published;
};

constexpr std::array<Layer, 16> kLayers{{
#include "benchmarks/layers.inc"
}};

// Formats a list as one number if all its values are equal.
std::string format_compact(const Dims& list) {
  return list == Dims::filled(list.size(), list[0]) ? std::to_string(list[0]) : to_string(list);
}

std::string describe(const PoolingInfo& pooling) {
  std::string text = pooling.type == Max ? "max" : (pooling.type == Average ? "avg" : "l2");
  if (!pooling.output_size.empty()) return text + " to " + format_compact(pooling.output_size);
  if (pooling.size.empty()) return text + " global";
  text += " " + format_compact(pooling.size) + " s" + format_compact(pooling.stride);
  if (format_compact(pooling.padding.begin) == "0") return text;
  return text + " p" + format_compact(pooling.padding.begin) + (pooling.exclude_padding ? "" : " counted");
}

}  // namespace

TensorInfo Case::output() const {
  TensorInfo info = value_or_throw(task == Task::Unpool ? MaxUnpoolingLayer::output_info(input, unpooling())
                                                        : PoolingLayer::output_info(input, pooling));
  info.quantization = output_quantization.value_or(input.quantization);
  return info;
}

TensorInfo Case::indices() const {
  return {task == Task::Unpool ? input.shape : output().shape, DataType::S32, input.layout};
}

std::int64_t Case::channels() const { return input.shape[channel_axis(input)]; }

std::string Case::name() const {
  std::string text = tarn::format("{}x{} {}", to_string(spatial_shape(input)), channels(), describe(pooling));
  if (batch() > 1) text += tarn::format(" batch {}", batch());
  if (task != Task::Pool) text += task == Task::Unpool ? " unpool" : " indices";
  if (pooling.divisor != 0) text += tarn::format(" divisor {}", pooling.divisor);
  if (pooling.clamp != Clamp{}) text += " clamp";
  if (output_quantization) text += " requantised";
  if (misalignment != 0) text += " unaligned";
  return tarn::format("{} {} {}", text, to_string(input.layout), to_string(input.type));
}

TensorInfo make_tensor(std::int64_t batch, std::int64_t channels, const Dims& plane, DataType type, Layout layout) {
  TensorInfo info{.shape = {batch}, .type = type, .layout = layout};
  if (layout == Layout::NCHW) info.shape.push_back(channels);
  for (const std::int64_t size : plane) info.shape.push_back(size);
  if (layout == Layout::NHWC) info.shape.push_back(channels);
  if (is_quantized(type))
    info.quantization = {type == DataType::QS16 ? 0x1p-12F : 0x1p-4F, type == DataType::QU8 ? 128 : 0};
  return info;
}

PoolingInfo make_pooling(PoolingType type, std::int64_t size, std::int64_t stride, std::int64_t padding,
                         std::size_t rank) {
  return {.type = type,
          .size = Dims::filled(rank, size),
          .stride = Dims::filled(rank, stride),
          .padding = {Dims::filled(rank, padding), Dims::filled(rank, padding)},
          .exclude_padding = true};
}

std::optional<PoolingInfo> get_explicit_pooling(const Case& pooling_case) {
  PoolingInfo info = pooling_case.pooling;
  if (!info.size.empty()) return info;
  info.size = spatial_shape(pooling_case.input);
  for (std::size_t axis = 0; axis < info.output_size.size(); ++axis) {
    if (info.size[axis] % info.output_size[axis] != 0) return std::nullopt;
    info.size[axis] /= info.output_size[axis];
  }
  info.output_size = {};
  info.stride = info.size;
  info.padding.begin = info.padding.end = Dims::filled(info.size.size(), 0);
  return info;
}

std::vector<Case> layer_cases() {
  std::vector<Case> cases;
  std::size_t column = 0;
  for (const Layout layout : {Layout::NCHW, Layout::NHWC}) {
    for (const DataType type : {DataType::F32, DataType::F16, DataType::QU8}) {
      int layer_number = 0;
      for (const Layer& layer : kLayers) {
        cases.push_back({.input = make_tensor(1, layer.channels, {layer.height, layer.width}, type, layout),
                         .pooling = layer.size == 0 ? PoolingInfo::global(layer.type)
                                                    : make_pooling(layer.type, layer.size, layer.stride, layer.padding),
                         .layer = ++layer_number,
                         .published_peer_over_floor = layer.published.at(column)});
      }
      ++column;
    }
  }
  return cases;
}

}  // namespace tarn::bench

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tarn/max_unpooling.h"
#include "tarn/pooling.h"

namespace tarn::bench {

enum class Task { Pool, PoolWithIndices, Unpool };

// One benchmark case. Its tensors are dense, its windows undilated, and its rounding is Floor.
struct Case {
  TensorInfo input{};
  // For Unpool, the pooling to reverse.
  PoolingInfo pooling{};
  Task task = Task::Pool;
  std::optional<Quantization> output_quantization{};
  // Elements from a page boundary to the start of each tensor.
  int misalignment = 0;
  // For the sixteen layers: the position in the list, from 1, and the recorded ratio from layers.inc.
  int layer = 0;
  double published_peer_over_floor = 0;

  [[nodiscard]] TensorInfo output() const;
  [[nodiscard]] TensorInfo indices() const;
  [[nodiscard]] UnpoolingInfo unpooling() const { return {.size = pooling.size, .stride = pooling.stride}; }
  [[nodiscard]] std::int64_t batch() const { return input.shape[0]; }
  [[nodiscard]] std::int64_t channels() const;
  // Such as "147x147x64 max 3 s2 NHWC F32", with the shape channels last in both layouts.
  [[nodiscard]] std::string name() const;
};

TensorInfo make_tensor(std::int64_t batch, std::int64_t channels, const Dims& plane, DataType type, Layout layout);

// The same window, stride and padding along each of `rank` axes.
PoolingInfo make_pooling(PoolingType type, std::int64_t size, std::int64_t stride, std::int64_t padding = 0,
                         std::size_t rank = 2);

// Returns the pooling with an explicit window, stride and padding, as peers need. Uneven adaptive bins have none.
std::optional<PoolingInfo> get_explicit_pooling(const Case& pooling_case);

// The sixteen layers, in each layout, in F32, F16 and QU8.
std::vector<Case> layer_cases();

}  // namespace tarn::bench

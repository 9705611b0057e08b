#include "benchmarks/timing/reference.h"

#include <algorithm>
#include <cmath>

#include "core/tensor_layout.h"

namespace tarn::bench {
namespace {

struct Window {
  std::int64_t begin;
  std::int64_t end;
  double divisor;
};

Window window_at(const PoolingInfo& info, std::size_t axis, std::int64_t index, std::int64_t input,
                 std::int64_t output) {
  if (info.size.empty()) {
    const std::int64_t begin = index * input / output;
    const std::int64_t end = (((index + 1) * input) + output - 1) / output;
    return {begin, end, static_cast<double>(end - begin)};
  }
  const std::int64_t start = (index * info.stride[axis]) - info.padding.begin[axis];
  const std::int64_t begin = std::max<std::int64_t>(start, 0);
  const std::int64_t end = std::min(start + info.size[axis], input);
  return {begin, end, static_cast<double>(info.exclude_padding ? end - begin : info.size[axis])};
}

// A tensor as `outer` blocks of `length` rows of `inner` elements, where the rows run along the axis being pooled.
struct Rows {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
  // What one row adds to an index.
  std::int64_t index_step = 1;
};

void pool_window(const Case& test_case, const Values& input, const Rows& rows, const Window& window, std::int64_t first,
                 Values& output, std::int64_t to) {
  const auto get_offset = [&](std::int64_t row) { return first + (row * rows.inner); };
  if (test_case.pooling.type != PoolingType::Max) {
    double sum = 0;
    for (std::int64_t row = window.begin; row < window.end; ++row) sum += input.floats[get_offset(row)];
    output.floats[to] = static_cast<float>(test_case.pooling.divisor != 0 ? sum : sum / window.divisor);
    return;
  }
  float best = input.floats[get_offset(window.begin)];
  for (std::int64_t row = window.begin + 1; row < window.end; ++row)
    best = std::max(best, input.floats[get_offset(row)]);
  output.floats[to] = best;
  if (input.indices.empty()) return;
  std::int64_t row = window.begin;
  while (input.floats[get_offset(row)] != best) ++row;
  output.indices[to] = static_cast<std::int32_t>(input.indices[get_offset(row)] + (row * rows.index_step));
}

Values pool_axis(const Case& test_case, const Values& input, const Rows& rows, std::size_t axis, std::int64_t length) {
  std::vector<Window> windows(length);
  for (std::int64_t i = 0; i < length; ++i) windows[i] = window_at(test_case.pooling, axis, i, rows.length, length);
  Values output{std::vector<float>(rows.outer * length * rows.inner)};
  if (!input.indices.empty()) output.indices.resize(output.floats.size());
  std::int64_t to = 0;
  for (std::int64_t block = 0; block < rows.outer; ++block) {
    for (const Window& window : windows) {
      for (std::int64_t i = 0; i < rows.inner; ++i) {
        pool_window(test_case, input, rows, window, (block * rows.length * rows.inner) + i, output, to++);
      }
    }
  }
  return output;
}

std::int64_t get_lane_count(const Case& test_case) {
  return test_case.input.layout == Layout::NHWC ? test_case.channels() : 1;
}

Values unpool(const Case& test_case, const Values& input) {
  const auto lanes = static_cast<std::size_t>(get_lane_count(test_case));
  const std::size_t pixels = spatial_shape(test_case.input).elements();
  const std::size_t output_pixels = spatial_shape(test_case.output()).elements();
  Values output{std::vector<float>(test_case.output().shape.elements())};
  for (std::size_t i = 0; i < input.floats.size(); ++i) {
    output.floats[((((i / lanes / pixels) * output_pixels) + input.indices[i]) * lanes) + (i % lanes)] =
        input.floats[i];
  }
  return output;
}

}  // namespace

Values reference(const Case& test_case, Values input) {
  if (test_case.task == Task::Unpool) return unpool(test_case, input);
  const PoolingInfo& info = test_case.pooling;
  Values values = std::move(input);
  if (test_case.task == Task::PoolWithIndices) values.indices.assign(values.floats.size(), 0);
  if (info.type == PoolingType::L2) {
    for (float& value : values.floats) value *= value;
  }

  // The innermost axis goes first, so that the first of equal elements wins.
  const Dims plane = spatial_shape(test_case.input);
  const Dims pooled = spatial_shape(test_case.output());
  Rows rows{.outer = std::ssize(values.floats) / get_lane_count(test_case), .inner = get_lane_count(test_case)};
  for (std::size_t axis = plane.size(); axis-- > 0;) {
    rows.length = plane[axis];
    rows.outer /= plane[axis];
    values = pool_axis(test_case, values, rows, axis, pooled[axis]);
    rows.inner *= pooled[axis];
    rows.index_step *= plane[axis];
  }

  for (float& value : values.floats) {
    if (info.divisor != 0) value /= static_cast<float>(info.divisor);
    if (info.type == PoolingType::L2) value = std::sqrt(value);
    value = std::clamp(value, info.clamp.min, info.clamp.max);
  }
  return values;
}

}  // namespace tarn::bench

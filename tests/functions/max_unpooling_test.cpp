#include "tarn/max_unpooling.h"

#include <algorithm>

#include "tests/functions/reference.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(MaxUnpoolingTest, every_context_name());

struct UnpoolingCase {
  TensorInfo input;
  TensorInfo indices;
  TensorInfo output;
  UnpoolingInfo info;

  UnpoolingCase(const TensorInfo& pooled, const UnpoolingInfo& unpooling)
      : input(pooled),
        indices{pooled.shape, DataType::S32, pooled.layout},
        output(get_value(MaxUnpoolingLayer::output_info(pooled, unpooling))),
        info(unpooling) {}

  [[nodiscard]] std::size_t channels() const {
    return static_cast<std::size_t>(input.shape[input.layout == Layout::NCHW ? 1 : input.shape.size() - 1]);
  }
  [[nodiscard]] std::size_t plane_size(const TensorInfo& tensor) const {
    return tensor.shape.elements() / channels() / static_cast<std::size_t>(input.shape[0]);
  }
  // Calls `visit(n, c, position)` for each input element, with each plane's positions in increasing order.
  template <typename Visit>
  void for_each_element(const Visit& visit) const {
    for (std::size_t n = 0; n < static_cast<std::size_t>(input.shape[0]); ++n) {
      for (std::size_t c = 0; c < channels(); ++c) {
        for (std::size_t position = 0; position < plane_size(input); ++position) visit(n, c, position);
      }
    }
  }
  [[nodiscard]] std::size_t get_offset(const TensorInfo& tensor, std::size_t n, std::size_t c,
                                       std::size_t position) const {
    if (input.layout == Layout::NCHW) return (((n * channels()) + c) * plane_size(tensor)) + position;
    return (((n * plane_size(tensor)) + position) * channels()) + c;
  }

  [[nodiscard]] std::vector<double> compute_reference(const std::vector<double>& values,
                                                      const std::vector<double>& index_values) const {
    return reference_max_unpooling({input, values}, index_values, output).elements;
  }

  [[nodiscard]] std::vector<double> run(const Context& context, const std::vector<double>& values,
                                        const std::vector<double>& index_values, Guard guard = Guard::Back) const {
    TestTensor input_tensor(context, input, guard);
    TestTensor index_tensor(context, indices, guard);
    const TestTensor output_tensor(context, output, guard);
    input_tensor.write(values);
    index_tensor.write(index_values);
    MaxUnpoolingLayer layer;
    require(layer.configure(input_tensor.tensor(), index_tensor.tensor(), output_tensor.tensor(), info));
    require(layer.run());
    require(layer.run());
    EXPECT_TRUE(input_tensor.unchanged());
    EXPECT_TRUE(index_tensor.unchanged());
    EXPECT_TRUE(output_tensor.unchanged_outside());
    return output_tensor.read();
  }
};

// Most indices are near those that pooling would produce, and often repeat. The outliers may have any value.
void check_random_indices(const Context& context, const UnpoolingCase& unpooling, double outlier_fraction,
                          RandomGenerator& random) {
  SCOPED_TRACE(describe(unpooling.input) + " to " + describe(unpooling.output));
  const std::vector<double> values = random_values(random, unpooling.input.type, unpooling.input.shape.elements());
  std::vector<double> indices(values.size());
  const auto plane_size = static_cast<std::int64_t>(unpooling.plane_size(unpooling.output));
  const auto pooled = static_cast<std::int64_t>(unpooling.plane_size(unpooling.input));
  unpooling.for_each_element([&](std::size_t n, std::size_t c, std::size_t position) {
    std::int64_t index = (static_cast<std::int64_t>(position) * plane_size / pooled) + random.integer(-6, 6);
    if (random.chance(outlier_fraction))
      index = random.pick<std::int64_t>({random.integer(0, plane_size), INT32_MIN, INT32_MAX, -1});
    indices[unpooling.get_offset(unpooling.input, n, c, position)] = static_cast<double>(index);
  });
  const Guard guard = random.pick({Guard::Front, Guard::Back});
  ASSERT_TRUE(identical(unpooling.run(context, values, indices, guard), unpooling.compute_reference(values, indices)));
}

TEST_P(MaxUnpoolingTest, TheLastOfARepeatedIndexWinsAndOneOutOfRangeIsSkipped) {
  const UnpoolingCase unpooling({{1, 1, 5}, DataType::QU8, Layout::NCHW, {1, 7}}, {.output_size = {4}});
  EXPECT_TRUE(identical(unpooling.run(context(), {90, 20, 30, 40, 50}, {2, 0, 2, 4, -1}), {20, 7, 30, 7}));
}

TEST_P(MaxUnpoolingTest, ScattersRandomTensors) {
  for (const std::size_t seed : sample(300, 30)) {
    RandomGenerator random(seed);
    TensorInfo input{.shape = {random.integer(1, 3)},
                     .type = kPoolableTypes[seed % kPoolableTypes.size()],
                     .layout = random.pick({Layout::NCHW, Layout::NHWC}),
                     .quantization = {0.25F, random.pick({0, 3, 100})}};
    UnpoolingInfo info;
    const std::int64_t rank = random.integer(1, 3);
    for (std::int64_t axis = 0; axis <= rank; ++axis) input.shape.push_back(random.size(1, 64 >> rank));
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      info.size.push_back(random.integer(1, 3));
      info.stride.push_back(random.integer(1, 3));
    }
    UnpoolingCase unpooling(input, info);
    for (TensorInfo* tensor : {&unpooling.input, &unpooling.indices, &unpooling.output}) {
      if (random.chance(0.5)) *tensor = random_placement(random, *tensor);
    }
    ASSERT_NO_FATAL_FAILURE(check_random_indices(context(), unpooling, random.pick({0., 0.1, 1.}), random));
  }
}

TEST_P(MaxUnpoolingTest, ScattersImagesThatThreadsShare) {
  RandomGenerator random(1);
  const UnpoolingInfo info{.size = {3, 3}, .stride = {2, 2}};
  for (const TensorInfo& input : {TensorInfo{{1, 2, 131, 157}, DataType::QS16, Layout::NCHW, {1, -300}},
                                  TensorInfo{{2, 37, 41, 13}, DataType::F32, Layout::NHWC},
                                  TensorInfo{{1, 40, 23, 29}, DataType::QU8, Layout::NCHW}}) {
    for (const double outlier_fraction : {0., 0.001})
      check_random_indices(context(), {input, info}, outlier_fraction, random);
  }
}

// First each index is in its own 2x2 tile. Then one index moves just outside its tile, or far away.
void check_tiles(const Context& context, const TensorInfo& input, RandomGenerator& random) {
  SCOPED_TRACE(describe(input));
  const UnpoolingCase unpooling(input, {.size = {2, 2}, .stride = {2, 2}});
  const std::vector<double> values = random_values(random, input.type, input.shape.elements());
  const std::int64_t width = input.shape[input.layout == Layout::NCHW ? 3 : 2];
  std::vector<double> indices(values.size());
  unpooling.for_each_element([&](std::size_t n, std::size_t c, std::size_t position) {
    const std::int64_t y = (2 * (static_cast<std::int64_t>(position) / width)) + random.integer(0, 1);
    const std::int64_t x = (2 * (static_cast<std::int64_t>(position) % width)) + random.integer(0, 1);
    indices[unpooling.get_offset(input, n, c, position)] = static_cast<double>((y * 2 * width) + x);
  });
  for (const Guard guard : {Guard::Back, Guard::Front}) {
    ASSERT_TRUE(
        identical(unpooling.run(context, values, indices, guard), unpooling.compute_reference(values, indices)));
    indices[random.bits() % indices.size()] +=
        static_cast<double>(random.pick<std::int64_t>({-2, 2, 4 * width, -4 * width, 256, 65536, -(1 << 30)}));
  }
}

TEST_P(MaxUnpoolingTest, FillsTilesOfEveryWidthAndChannelCount) {
  RandomGenerator random(2);
  for (const std::size_t i : sample(140, 14)) {
    for (const DataType type : {DataType::QU8, DataType::QS16, DataType::F32}) {
      ASSERT_NO_FATAL_FAILURE(check_tiles(context(), {{1, 2, 3, i + 1}, type, Layout::NCHW, {1, 3}}, random));
      ASSERT_NO_FATAL_FAILURE(check_tiles(context(), {{2, 2, 3, i + 1}, type, Layout::NHWC, {1, 3}}, random));
    }
  }
  check_tiles(context(), {{1, 9, 61, 67}, DataType::F16, Layout::NCHW}, random);
  check_tiles(context(), {{2, 31, 29, 24}, DataType::F32, Layout::NHWC}, random);
}

TEST(MaxUnpoolingValidation, TheDefaultOutputSizeReversesThePooling) {
  const TensorInfo input{{2, 4, 5, 3}, DataType::F16, Layout::NHWC};
  UnpoolingInfo info{.size = {3, 2}, .stride = {2, 3}, .padding = {.begin = {1, 0}, .end = {1, 1}}};
  EXPECT_EQ(get_value(MaxUnpoolingLayer::output_info(input, info)).shape, Dims(2, 7, 13, 3));
  info.output_size = {8, 14};
  EXPECT_EQ(get_value(MaxUnpoolingLayer::output_info(input, info)).shape, Dims(2, 8, 14, 3));
}

TEST(MaxUnpoolingValidation, RefusesAnOutputSizeThatItCannotInfer) {
  const auto infer = [](const UnpoolingInfo& info) { return MaxUnpoolingLayer::output_info({{1, 1, 2, 2}}, info); };
  EXPECT_FAILS(InvalidArgument, "neither size nor output_size", infer({}));
  EXPECT_FAILS(InvalidArgument, "set output_size", infer({.size = {2, 2}, .padding = Padding::same_upper()}));
  EXPECT_FAILS(InvalidArgument, "2 spatial axes", infer({.size = {2}}));
  EXPECT_FAILS(InvalidArgument, "positive", infer({.size = {2, 2}, .padding = {.begin = {3, 0}}}));
  EXPECT_EQ(infer({.output_size = {1 << 16, 1 << 16}}).status().code(), StatusCode::Unsupported);
}

TEST(MaxUnpoolingValidation, RefusesEightByteTypes) {
  for (const DataType type : {DataType::S64, DataType::F64}) {
    EXPECT_FAILS(Unsupported, "8-byte elements", MaxUnpoolingLayer::output_info({{1, 1, 2}, type}, {.size = {2}}));
  }
}

TEST(MaxUnpoolingValidation, RefusesTensorsThatDoNotMatch) {
  const TensorInfo input{{1, 1, 2}, DataType::QU8};
  const TensorInfo indices{{1, 1, 2}, DataType::S32};
  const TensorInfo output{{1, 1, 4}, DataType::QU8};
  const auto validate = [&](const TensorInfo& index_values, const TensorInfo& result) {
    return MaxUnpoolingLayer::validate(input, index_values, result, {.size = {2}, .stride = {2}});
  };
  EXPECT_OK(validate(indices, output));
  EXPECT_FAILS(InvalidArgument, "must be 1x1x2 S32", validate(input, output));
  EXPECT_FAILS(InvalidArgument, "must be 1x1x2 S32", validate({{1, 1, 4}, DataType::S32}, output));
  EXPECT_FAILS(InvalidArgument, "must be 1x1x4", validate(indices, input));
  EXPECT_FAILS(InvalidArgument, "types differ", validate(indices, {{1, 1, 4}, DataType::F32}));
  EXPECT_FAILS(InvalidArgument, "quantizations", validate(indices, {{1, 1, 4}, DataType::QU8, Layout::NCHW, {2, 0}}));
}

}  // namespace
}  // namespace tarn::test

// Tests PoolingLayer's validation: each error names its cause and leaves the layer unchanged.

#include <cmath>
#include <limits>

#include "tests/pooling/harness.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

constexpr std::int64_t kHuge = std::int64_t{1} << 30;
constexpr TensorInfo kInput{{1, 1, 2, 4}};
constexpr TensorInfo kOutput{{1, 1, 1, 2}};
constexpr TensorInfo kIndices{{1, 1, 1, 2}, DataType::S32};
constexpr PoolingInfo kMax2x2{.size = {2, 2}, .stride = {2, 2}};

struct BadRequest {
  const char* cause;
  PoolingInfo info = kMax2x2;
  TensorInfo input = kInput;
  TensorInfo output = kOutput;
  std::optional<TensorInfo> indices{};
  StatusCode code = StatusCode::InvalidArgument;
};

constexpr TensorInfo make_quantized_info(const Dims& shape, float scale, std::int32_t zero_point = 0) {
  return {shape, DataType::QU8, Layout::NCHW, {scale, zero_point}};
}

constexpr BadRequest kBadRequests[]{
    {"output is 1x1x1x3, but a 2x2 window over 1x1x2x4 gives 1x1x1x2", kMax2x2, kInput, {{1, 1, 1, 3}}},
    {"output is 1x2x1x2", kMax2x2, kInput, {{1, 2, 1, 2}}},
    {"output is 1x1x2", kMax2x2, kInput, {{1, 1, 2}}},
    {"types differ: output is F16", kMax2x2, kInput, {kOutput.shape, DataType::F16}},
    {"layouts differ", kMax2x2, kInput, {kOutput.shape, DataType::F32, Layout::NHWC}},
    {"input has type S32", kMax2x2, {kInput.shape, DataType::S32}, kIndices},
    {"input has type S64", kMax2x2, {kInput.shape, DataType::S64}, {kOutput.shape, DataType::S64}},
    {"input has type F64", kMax2x2, {kInput.shape, DataType::F64}, {kOutput.shape, DataType::F64}},
    {"input has type Bool", kMax2x2, {kInput.shape, DataType::Bool}, {kOutput.shape, DataType::Bool}},
    {"rank 3 to 5", kMax2x2, {{2, 4}}},
    {"rank 3 to 5", kMax2x2, {{1, 1, 1, 1, 2, 4}}},
    {"more than 6 axes", kMax2x2, {{1, 1, 1, 1, 1, 2, 4}}},
    {"input is 0x1x2x4, but every size must be positive", kMax2x2, {{0, 1, 2, 4}}},
    {"output is 1x1x-1x2, but every size must be positive", kMax2x2, kInput, {{1, 1, -1, 2}}},
    {.cause = "too large", .input = {{kHuge, kHuge, kHuge, kHuge}}, .code = StatusCode::Unsupported},
    {.cause = "too large", .input = {{1, 1, INT64_MAX, 4}}, .code = StatusCode::Unsupported},
    {"input has scale 0", kMax2x2, make_quantized_info(kInput.shape, 0), make_quantized_info(kOutput.shape, 1)},
    {"output has scale -1", kMax2x2, make_quantized_info(kInput.shape, 1), make_quantized_info(kOutput.shape, -1)},
    {"output has scale nan", kMax2x2, make_quantized_info(kInput.shape, 1), make_quantized_info(kOutput.shape, NAN)},
    {"input has scale inf", kMax2x2, make_quantized_info(kInput.shape, INFINITY),
     make_quantized_info(kOutput.shape, 1)},
    {"zero point 256", kMax2x2, make_quantized_info(kInput.shape, 1, 256), make_quantized_info(kOutput.shape, 1)},
    {"window size is 0x2", {.size = {0, 2}}},
    {"window size is 2x-2", {.size = {2, -2}}},
    {"one value for each of the 2 spatial axes", {.size = {2}}},
    {"stride is 2x0", {.size = {2, 2}, .stride = {2, 0}}},
    {"stride is 2x2x2", {.size = {2, 2}, .stride = {2, 2, 2}}},
    {"stride is 9223372036854775807x1", {.size = {2, 2}, .stride = {INT64_MAX, 1}}},
    {"dilation is 0x1", {.size = {2, 2}, .dilation = {0, 1}}},
    {"padding.begin is -1x0", {.size = {2, 2}, .padding = {.begin = {-1, 0}}}},
    {"padding of the width is 0 and 2", {.size = {2, 2}, .padding = {.end = {0, 2}}}},
    {"both SAME and explicit", {.size = {2, 2}, .padding = {{1, 1}, {}, PaddingMode::SameUpper}}},
    {"global pooling", {.size = {3, 3}}},
    {"no tap in the input", {.size = {2, 1}, .padding = {{1, 0}, {1, 0}}, .dilation = {3, 1}}},
    {.cause = "the window spans", .info = {.size = {kHuge, 1}, .dilation = {2, 1}}, .code = StatusCode::Unsupported},
    {.cause = "taps, and the limit is",
     .info = {.size = {1 << 16, 1 << 16}, .padding = {.mode = PaddingMode::SameUpper}},
     .code = StatusCode::Unsupported},
    {"takes no stride", {.stride = {2, 2}}},
    {"both size and output_size", {.size = {2, 2}, .output_size = {1, 2}}},
    {"output_size is 0x2", {.output_size = {0, 2}}},
    {.cause = "too large", .info = {.output_size = {kHuge, kHuge}}, .code = StatusCode::Unsupported},
    {.cause = "width differ in size", .info = {.output_size = {1, kHuge - 1}}, .code = StatusCode::Unsupported},
    {.cause = "width reach past the input",
     .info = {.size = {1, kHuge}, .padding = {{0, kHuge - 1}, {0, 1 << 21}}},
     .code = StatusCode::Unsupported},
    {"divisor is -1", {.type = Average, .size = {2, 2}, .divisor = -1}},
    {"Max does not divide", {.size = {2, 2}, .divisor = 4}},
    {"clamp is 1 to 0", {.size = {2, 2}, .clamp = {1, 0}}},
    {"clamp is nan", {.size = {2, 2}, .clamp = {NAN, 0}}},
    {"type has the unknown value 7", {.type = static_cast<PoolingType>(7)}},
    {"only Max gives indices", {.type = Average, .size = {2, 2}, .stride = {2, 2}}, kInput, kOutput, kIndices},
    {"indices are 1x1x1x2 F32", kMax2x2, kInput, kOutput, kOutput},
    {"indices are 1x1x2x1 S32", kMax2x2, kInput, kOutput, TensorInfo{{1, 1, 2, 1}, DataType::S32}},
};

TARN_CONTEXT_SUITE(PoolingRefusal, backend_context_names());

// A configured layer, to check that a failed configure() leaves it usable.
struct WorkingLayer {
  explicit WorkingLayer(const Context& context) : input(context, kInput), output(context, kOutput) {
    input.write({1, 2, 3, 4, 8, 7, 6, 5});
    require(layer.configure(input.tensor(), output.tensor(), kMax2x2));
  }

  testing::AssertionResult check_still_works() {
    output.write({0, 0});
    require(layer.run());
    return identical(output.read(), {8, 6});
  }

  TestTensor input;
  TestTensor output;
  PoolingLayer layer;
};

TEST_P(PoolingRefusal, ValidateAndConfigureNameTheCause) {
  WorkingLayer working(context());
  for (const auto& [cause, info, input, output, indices, code] : kBadRequests) {
    const Tensor input_tensor(context(), input);
    const Tensor output_tensor(context(), output);
    for (const Status& status :
         {indices ? PoolingLayer::validate(input, output, *indices, info) : PoolingLayer::validate(input, output, info),
          indices ? working.layer.configure(input_tensor, output_tensor, Tensor(context(), *indices), info)
                  : working.layer.configure(input_tensor, output_tensor, info)}) {
      EXPECT_TRUE(failed(status, code, cause));
      EXPECT_TRUE(status.message().starts_with("PoolingLayer: ")) << status.message();
    }
    EXPECT_TRUE(working.check_still_works()) << cause;
  }
}

TEST_P(PoolingRefusal, EmptyHandlesAndTensorsOfAnotherContext) {
  WorkingLayer working(context());
  const Tensor& input = working.input.tensor();
  const Context other = get_value(Context::create({.threads = 1}));
  EXPECT_FAILS(InvalidArgument, "output is an empty handle", working.layer.configure(input, Tensor(), kMax2x2));
  EXPECT_FAILS(InvalidArgument, "different contexts", working.layer.configure(input, Tensor(other, kOutput), kMax2x2));
  EXPECT_FAILS(InvalidArgument, "input and indices belong to different contexts",
               working.layer.configure(input, working.output.tensor(), Tensor(other, kIndices), kMax2x2));
  EXPECT_TRUE(working.check_still_works());
}

TEST_P(PoolingRefusal, TensorsThatOverlap) {
  WorkingLayer working(context());
  const Tensor& input = working.input.tensor();
  const Tensor& output = working.output.tensor();
  const Tensor last_elements = get_value(input.view({0, 0, 1, 2}, kOutput.shape));
  EXPECT_FAILS(InvalidArgument, "input overlaps output", working.layer.configure(input, input, {.size = {1, 1}}));
  EXPECT_FAILS(InvalidArgument, "input overlaps output", working.layer.configure(input, last_elements, kMax2x2));
  EXPECT_FAILS(InvalidArgument, "output overlaps indices",
               working.layer.configure(input, output, get_value(output.view(kIndices)), kMax2x2));
  EXPECT_TRUE(working.check_still_works());
}

TEST_P(PoolingRefusal, RunBeforeConfigureOrAllocate) {
  PoolingLayer layer;
  EXPECT_FAILS(NotReady, "PoolingLayer: not configured", layer.run());
  const TestTensor input(context(), kInput);
  const TestTensor output(context(), kOutput);
  require(layer.configure(Tensor(context(), kInput), output.tensor(), kMax2x2));
  EXPECT_FAILS(NotReady, "input is not allocated", layer.run());
  require(layer.configure(input.tensor(), Tensor(context(), kOutput), kMax2x2));
  EXPECT_FAILS(NotReady, "output is not allocated", layer.run());
  require(layer.configure(input.tensor(), output.tensor(), Tensor(context(), kIndices), kMax2x2));
  EXPECT_FAILS(NotReady, "indices is not allocated", layer.run());
  EXPECT_TRUE(output.unchanged());
}

TEST(PoolingValidation, ImportedMemoryIsCheckedAtEachRun) {
  const Context& context = *shared_context("threads");
  const Tensor input(context, kInput);
  const Tensor output(context, kOutput);
  PoolingLayer layer;
  require(layer.configure(input, output, kMax2x2));
  std::array<float, 10> memory{1, 2, 3, 4, 8, 7, 6, 5, 0, 0};
  require(input.import_memory(memory));
  require(output.import_memory(std::span(memory).subspan(7)));
  EXPECT_FAILS(InvalidArgument, "input overlaps output", layer.run());
  require(output.import_memory(std::span<const float>(memory).subspan(8)));
  EXPECT_FAILS(InvalidArgument, "output was imported as const", layer.run());
  EXPECT_EQ(memory, (std::array<float, 10>{1, 2, 3, 4, 8, 7, 6, 5, 0, 0}));

  require(output.import_memory(std::span(memory).subspan(8)));
  EXPECT_FAILS(InvalidArgument, "too small", output.import_memory(std::span(memory).subspan(9)));
  EXPECT_OK(layer.run());
  EXPECT_EQ(memory, (std::array<float, 10>{1, 2, 3, 4, 8, 7, 6, 5, 8, 6}));
}

TEST(PoolingValidation, ShapesAndRefusalsFollowTheDefinition) {
  RandomGenerator random(2);
  for (int remaining = sampling() ? 300 : 40'000; remaining > 0; --remaining) {
    Case test_case{.shape = {1, 1, random.size(1, 12)},
                   .info = {.size = {random.size(1, 5)}, .stride = {random.size(1, 9)}}};
    test_case.info.dilation = {random.size(1, 14)};
    test_case.info.rounding = random.pick({Rounding::Floor, Rounding::Ceil});
    const std::int64_t span = ((test_case.info.size[0] - 1) * test_case.info.dilation[0]) + 1;
    test_case.info.padding = {{random.integer(0, span)}, {random.integer(0, span)}};
    if (random.chance(0.2)) test_case.info.padding = random.pick({Padding::same_upper(), Padding::same_lower()});
    const Result<TensorInfo> output = PoolingLayer::output_info({test_case.shape}, test_case.info);
    ASSERT_EQ(output.ok() ? output->shape : Dims{}, reference_shape(test_case.shape, test_case.info).value_or(Dims{}))
        << describe(test_case) << '\n'
        << output.status().message();
  }
}

TEST(PoolingValidation, OutputsAreDenseAndKeepTheInputsFormat) {
  const TensorInfo input{{2, 9, 7, 3}, DataType::QS8, Layout::NHWC, {0.5, -3}, {}, 5, {{1, 1}, {1, 1}}};
  EXPECT_TRUE(get_value(PoolingLayer::output_info(input, kMax2x2)) ==
              TensorInfo({{2, 4, 3, 3}, DataType::QS8, Layout::NHWC, {0.5, -3}}));
  EXPECT_TRUE(get_value(PoolingLayer::indices_info(input, kMax2x2)) ==
              TensorInfo({{2, 4, 3, 3}, DataType::S32, Layout::NHWC}));
}

}  // namespace
}  // namespace tarn::test

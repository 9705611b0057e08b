// Products that are too large for one dispatch, or for one submission.

#include <algorithm>

#include "core/error.h"
#include "core/kernels/convolution/convolution.h"
#include "runtime/functions/bound_plan.h"
#include "runtime/scheduler/gles_commands.h"
#include "tarn/matrix.h"
#include "tests/convolution/harness.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test::convolution {
namespace {

TARN_CONTEXT_SUITE(ConvolutionLimits, std::vector<std::string>{"gles"});

// The storage blocks are far smaller than any device's, so some cases fit no split.
TEST_P(ConvolutionLimits, RunsInManyParts) {
  constexpr std::array kFamilies{Family::Common,    Family::AnyWindow, Family::Grouped,
                                 Family::Depthwise, Family::Deep,      Family::MatrixProduct};
  int split_count = 0;
  for (const std::size_t index : sample(360, 12)) {
    Case test_case = make_random_case(kFamilies.at(index % kFamilies.size()), 2000 + index);
    if (test_case.kind == Kind::Depthwise) test_case.kind = Kind::Convolution;
    const TestData data = make_test_data(test_case);
    OperatorTester tester(context(), data, index % 5 == 0 ? Layout::NCHW : Layout::NHWC);
    tester.set_gles_limits({.groups_per_axis = 2, .storage_block_bytes = 2048 << (index / kFamilies.size() % 5)});
    if (failed(tester.configure(), StatusCode::Unsupported, "of a storage block")) continue;
    ASSERT_TRUE(tester.run_and_check()) << index;
    const auto is_split = [](const Step& step) {
      return !step.name.starts_with("tensor_shift") && std::get<GlesKernel>(step.work).dispatches.size() > 1;
    };
    split_count += std::ranges::any_of(Internals::plan(tester.function())->plan().steps(), is_split) ? 1 : 0;
  }
  EXPECT_TRUE(sampling() || split_count >= 40) << "only " << split_count << " cases were split";
}

TensorInfo make_image_info(const Dims& shape) { return {shape, DataType::F32, Layout::NHWC}; }

TEST(ConvolutionPlans, FitTheGuaranteedLimitsInShortDispatches) {
  const std::array<std::array<Dims, 2>, 7> layers{{{{{64, 1, 1, 25088}, {4096, 1, 1, 25088}}},
                                                   {{{1, 7, 7, 512}, {4096, 7, 7, 512}}},
                                                   {{{1, 1, 1, 1 << 24}, {2, 1, 1, 1 << 24}}},
                                                   {{{64, 224, 224, 64}, {64, 3, 3, 64}}},
                                                   {{{64, 112, 112, 96}, {96, 3, 3, 1}}},
                                                   {{{1, 4320, 7680, 3}, {32, 3, 3, 3}}},
                                                   {{{1, 1, 1 << 25, 4}, {4, 1, 1, 4}}}}};
  for (const auto& [input, weights] : layers) {
    const ConvolutionInfo info{.groups = input[3] / weights[3]};
    const TensorInfo output =
        get_value(ConvolutionLayer::output_info(make_image_info(input), make_image_info(weights), info));
    Plan plan({.backend = Backend::Gles});
    plan_convolution(
        make_convolution_problem({1, make_image_info(input)}, {make_image_info(weights)}, {}, {2, output}, {}, info),
        plan);
    std::int64_t total = 0;
    for (const GlesPass& pass : build_commands(plan).passes) {
      for (const GlesCommand& command : pass.commands) {
        ASSERT_LE(command.cost, kMaxGlesDispatchCost) << pass.variant.shader << " for " << input;
        total += command.cost;
      }
    }
    // No tile computes 16 products per load, so a lower cost would be an underestimate.
    const double products =
        static_cast<double>(output.shape.elements()) * static_cast<double>(weights[1] * weights[2] * weights[3]);
    EXPECT_GT(static_cast<double>(total), products / 16) << input;
  }
}

TEST(ConvolutionPlans, RejectMoreSplitsThanALoopCanAdd) {
  const TensorInfo long_row = make_image_info({1, 1, 1 << 24, 1});
  const Status status = catch_as_status("test", [&] {
    Plan plan({.backend = Backend::Gles});
    plan_convolution(
        make_convolution_problem({1, long_row}, {long_row}, {}, {2, make_image_info({1, 1, 1, 1})}, {}, {}), plan);
  });
  EXPECT_TRUE(failed(status, StatusCode::Unsupported, "splits, and the limit on GLES is 32768"));
}

TEST_P(ConvolutionLimits, LongWorkIsFlushedInParts) {
  if (sampling()) GTEST_SKIP() << "it takes 200 million products";
  const auto record_calls = [](std::int64_t rows, int runs) {
    MatrixProduct product;
    require(product.configure(allocate_tensor(context(), {.shape = {rows, 256}}),
                              allocate_tensor(context(), {.shape = {256, 256}}), {},
                              allocate_tensor(context(), {.shape = {rows, 256}})));
    GlSpy spy;
    for (int run = 0; run < runs; ++run) require(product.run());
    return spy.take_calls();
  };
  EXPECT_EQ(record_calls(3072, 1), "dispatch flush dispatch flush");
  EXPECT_EQ(record_calls(512, 4), "dispatch STORAGE dispatch STORAGE dispatch flush STORAGE dispatch")
      << "short runs add up";
}

}  // namespace
}  // namespace tarn::test::convolution

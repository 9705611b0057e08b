// Tests the properties of pooling's GLES plans. tests/pooling checks the results on every backend.

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/kernels/max_unpooling/max_unpooling.h"
#include "core/kernels/pooling/gles/pass.h"
#include "core/tensor_layout.h"
#include "runtime/internals.h"
#include "tests/gles/copies.h"
#include "tests/pooling/harness.h"
#include "tests/pooling/random_cases.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(GlesPooling, std::vector<std::string>{"gles_guaranteed"});

// These limits are far below any device's, so that small tensors are split.
constexpr GlesLimits kTinyLimits{.groups_per_axis = 2, .storage_block_bytes = 2048};

PoolingProblem make_problem(const TensorInfo& input, const PoolingInfo& info) {
  return {make_pooling_geometry(input, info), {1, input}, {2, get_value(PoolingLayer::output_info(input, info))}};
}

Plan make_plan(const PoolingProblem& problem, const GlesLimits& limits = {}) {
  Plan plan({.backend = Backend::Gles, .limits = limits});
  get_gles_pooling_backend().plan_kernels(problem, plan);
  return plan;
}

const std::vector<GlesDispatch>& get_dispatches(const Step& step) { return std::get<GlesKernel>(step.work).dispatches; }

bool is_split(const Plan& plan) {
  return std::ranges::any_of(plan.steps(), [](const Step& step) { return get_dispatches(step).size() > 1; });
}

void run_pooling_plan(const Context& context, const Plan& plan, std::vector<Tensor> tensors) {
  tensors.insert(tensors.begin(),
                 allocate_tensor(context, {.shape = {plan.workspace_bytes() + 1}, .type = DataType::QU8}));
  std::vector<const Memory*> slots(tensors.size());
  std::ranges::transform(tensors, slots.begin(),
                         [](const Tensor& tensor) { return Internals::state(tensor, "the tensor").memory.get(); });
  Internals::device(context).schedule(plan)->run(slots);
}

TEST_P(GlesPooling, SplittingChangesNoResult) {
  int split_count = 0;
  for (const std::size_t seed : sample(300, 20)) {
    const Case test_case = make_random_case(seed);
    SCOPED_TRACE(describe(test_case));
    const PoolingOperandInfos infos = make_operand_infos(
        test_case, reference_shape(test_case.shape, test_case.info).value_or(Dims{}), kLayouts.at(seed % 2));
    PoolingProblem problem{make_pooling_geometry(infos.input, test_case.info), {1, infos.input}, {2, infos.output}};
    if (infos.indices) problem.indices = {3, *infos.indices};
    const Result<Plan> split_plan = catch_as_status("plan", [&] { return make_plan(problem, kTinyLimits); });
    if (!split_plan.ok()) {
      EXPECT_FAILS(Unsupported, "storage block", split_plan.status());
      continue;
    }
    split_count += is_split(*split_plan) ? 1 : 0;

    TestTensor input(context(), infos.input);
    input.write(make_input_values(test_case));
    const auto run_plan = [&](const Plan& plan) {
      const TestTensor output(context(), infos.output);
      const TestTensor indices(context(), infos.indices.value_or(infos.output));
      run_pooling_plan(context(), plan, {input.tensor(), output.tensor(), indices.tensor()});
      EXPECT_TRUE(output.unchanged_outside());
      return std::pair{output.read(), infos.indices ? indices.read() : std::vector<double>{}};
    };
    const auto [values, indices] = run_plan(*split_plan);
    const auto [unsplit_values, unsplit_indices] = run_plan(make_plan(problem));
    ASSERT_TRUE(identical(values, unsplit_values));
    ASSERT_EQ(indices, unsplit_indices);
  }
  EXPECT_GE(split_count, sampling() ? 1 : 50);
}

TEST_P(GlesPooling, UnpoolsPlaneByPlane) {
  RandomGenerator random(1);
  TestTensor input(context(), {.shape = {3, 9, 5, 7}, .type = DataType::QU8});
  TestTensor indices(context(), {.shape = input.info().shape, .type = DataType::S32});
  input.write(random_values(random, DataType::QU8, input.info().shape.elements()));
  std::vector<double> index_values(static_cast<std::size_t>(input.info().shape.elements()));
  std::ranges::generate(index_values, [&] { return static_cast<double>(random.integer(-3, 170)); });
  indices.write(index_values);
  const auto run_with_limits = [&](const GlesLimits& limits, bool expects_split) {
    const TestTensor output(context(), {.shape = {3, 9, 11, 15}, .type = DataType::QU8});
    Plan plan({.backend = Backend::Gles, .limits = limits});
    op::MaxUnpooling::plan_gles({.inputs = {{1, input.info()}, {2, indices.info()}}, .outputs = {{3, output.info()}}},
                                plan);
    EXPECT_EQ(is_split(plan), expects_split);
    run_pooling_plan(context(), plan, {input.tensor(), indices.tensor(), output.tensor()});
    return output.read();
  };
  EXPECT_EQ(run_with_limits(kTinyLimits, true), run_with_limits({}, false));
}

TEST_P(GlesPooling, UnpoolsPlanesThatNoBlockHolds) {
  const std::vector<TensorInfo> inputs{
      {{1, 1, 2501}, DataType::QU8}, {{2, 1, 33, 41}, DataType::F16}, {{1, 9, 8, 7, 3}, DataType::F32, Layout::NHWC}};
  RandomGenerator random(2);
  for (const TensorInfo& info : inputs) {
    SCOPED_TRACE(describe(info));
    TensorInfo unpooled = info;
    unpooled.shape[2] *= 2;
    const auto count = static_cast<std::size_t>(info.shape.elements());
    const std::int64_t elements = spatial_shape(unpooled).elements();
    TestTensor input(context(), info);
    TestTensor indices(context(), {info.shape, DataType::S32, info.layout});
    input.write(random_values(random, info.type, count));
    std::vector<double> index_values(count);
    std::ranges::generate(index_values, [&] { return static_cast<double>(random.integer(-30, elements + 30)); });
    indices.write(index_values);
    const auto run_with_limits = [&](const GlesLimits& limits) {
      const TestTensor output(context(), unpooled);
      Plan plan({.backend = Backend::Gles, .limits = limits});
      op::MaxUnpooling::plan_gles({.inputs = {{1, info}, {2, indices.info()}}, .outputs = {{3, unpooled}}}, plan);
      run_pooling_plan(context(), plan, {input.tensor(), indices.tensor(), output.tensor()});
      EXPECT_TRUE(output.unchanged_outside());
      return output.read();
    };
    EXPECT_TRUE(identical(run_with_limits({.storage_block_bytes = 2048}), run_with_limits({})));
  }
}

TEST_P(GlesPooling, HalvesPlanesAndImagesAsTiles) {
  for (const DataType type : {DataType::F32, DataType::F16, DataType::QU8, DataType::QS8}) {
    for (const PoolingType operation : {PoolingType::Average, PoolingType::Max}) {
      const PoolingTestData test_data = make_test_data({.shape = {2, 3, 11, 24},
                                                        .info = {.type = operation, .size = {2, 2}, .stride = {2, 2}},
                                                        .type = type,
                                                        .distribution = Distribution::Special});
      EXPECT_TRUE(run_and_check(context(), test_data));
      const TensorInfo image{{2, 11, 24, 3}, type, Layout::NHWC};
      EXPECT_EQ(make_plan(make_problem(image, test_data.test_case.info)).steps()[0].name == "pooling: tiles",
                operation == PoolingType::Average);
    }
  }
}

TEST_P(GlesPooling, KeepsVectorsAtOddSizesAndAtStrideThree) {
  for (const DataType type : {DataType::F32, DataType::F16, DataType::QU8}) {
    for (const std::size_t seed : sample(32, 2)) {
      const auto n = static_cast<std::int64_t>(seed);
      const PoolingInfo info{.type = n % 2 == 0 ? PoolingType::Max : PoolingType::Average,
                             .size = {3, 2 + (n % 7)},
                             .stride = {3, 3},
                             .padding = n % 3 == 0 ? Padding::same_upper() : Padding{}};
      const Case test_case{.shape = {2, 3 + (n / 2), 10, 33 + (n / 2)},
                           .info = info,
                           .type = type,
                           .distribution = Distribution::Special};
      EXPECT_TRUE(run_and_check(context(), make_test_data(test_case)));
    }
  }
  const PoolingInfo stride_3{.size = {3, 3}, .stride = {3, 3}};
  EXPECT_EQ(make_plan(make_problem({{1, 8, 37, 75}}, stride_3)).steps()[0].name, "pooling: rows");
  EXPECT_EQ(make_plan(make_problem({{1, 13, 13, 149}, DataType::F32, Layout::NHWC}, stride_3)).steps()[0].name,
            "pooling: channels");
}

TEST_P(GlesPooling, RefusesOnlyAWindowThatNoBlockHolds) {
  const auto validate = [](const TensorInfo& input, const PoolingInfo& info) {
    return PoolingLayer::validate(input, get_value(PoolingLayer::output_info(input, info)), info, context());
  };
  if (sizeof(void*) < 8) GTEST_SKIP() << "the tensors are too large";
  EXPECT_OK(validate({{1, 2, 20000, 20000}}, {.size = {3, 3}}));
  EXPECT_OK(validate({{1, 2, 20000, 20000}}, PoolingInfo::global(PoolingType::Average)));
  EXPECT_FAILS(Unsupported, "storage block", validate({{1, 1, 3, 1 << 26}}, {.size = {3, 3}}));
}

TEST(GlesPoolingPlan, OneLargePlaneHasThousandsOfShortInvocations) {
  for (const DataType type : kPoolableTypes) {
    const PoolingProblem problem = make_problem({{1, 1, 3117, 4159}, type}, PoolingInfo::global(PoolingType::Average));
    EXPECT_GE(get_dispatches(make_plan(problem).steps()[0])[0].groups[0] * kGlesGroupSize, 4096);
    Plan scratch({});
    for (const pooling::gles::Pass& pass : pooling::gles::plan_passes(problem, scratch))
      EXPECT_LE(pass.axes[pooling::gles::kX].taps(), 256);
  }
}

TEST(GlesPoolingPlan, MaxCostsTheLogarithmOfItsWindow) {
  for (const std::int64_t size : {13, 31, 255, 2047}) {
    const PoolingInfo info{.size = {size, size}, .padding = Padding::same_upper()};
    Plan scratch({});
    std::int64_t taps = 0;
    for (const pooling::gles::Pass& pass :
         pooling::gles::plan_passes(make_problem({{1, 1, 4096, 4096}}, info), scratch)) {
      taps += pass.axes[pooling::gles::kX].taps() * pass.axes[pooling::gles::kY].taps();
    }
    EXPECT_LE(taps, 8 * std::bit_width(static_cast<std::uint64_t>(size))) << size;
  }
}

}  // namespace
}  // namespace tarn::test

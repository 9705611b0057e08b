// Tests of kernels whose work must be split to fit the device's limits.

#include <algorithm>

#include "core/error.h"
#include "core/kernels/elementwise/operation.h"
#include "core/kernels/fill_border/fill_border.h"
#include "core/kernels/gather/gather.h"
#include "core/kernels/rearrange/rearrange.h"
#include "core/kernels/resize/resize.h"
#include "core/kernels/softmax/softmax.h"
#include "core/kernels/tensor_shift/tensor_shift.h"
#include "runtime/functions/bound_plan.h"
#include "tests/gles/copies.h"
#include "tests/gles/gl_spy.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(GlesLimitsTest, std::vector<std::string>{"gles_guaranteed"});

// These limits are far below any device's, so that small tensors exceed both.
Plan make_restricted_plan() {
  return Plan({.backend = Backend::Gles, .limits = {.groups_per_axis = 1, .storage_block_bytes = 4096}});
}

void run(const Context& context, const Plan& plan, const std::vector<Tensor>& tensors) {
  std::vector<const Memory*> slots{nullptr};
  for (const Tensor& tensor : tensors) slots.push_back(Internals::state(tensor, "the tensor").memory.get());
  Internals::device(context).schedule(plan)->run(slots);
}

TensorInfo random_tensor(RandomGenerator& random) {
  TensorInfo info{.type = random.pick({DataType::QU8, DataType::QS16, DataType::S32}),
                  .layout = random.pick({Layout::NCHW, Layout::NHWC})};
  const std::int64_t rank = random.integer(3, 6);
  for (std::int64_t axis = 0; axis < rank; ++axis) info.shape.push_back(random.integer(1, rank == 3 ? 9 : 3));
  info.shape[static_cast<std::size_t>(random.integer(0, rank - 1))] = random.size(1, 200);
  return info;
}

TEST_P(GlesLimitsTest, SplitsTensorShift) {
  for (const std::size_t seed : sample(200, 10)) {
    RandomGenerator random(seed);
    const TensorInfo dense_info = random_tensor(random);
    TestTensor input(context(), random.chance(0.3) ? dense_info : random_placement(random, dense_info));
    const TestTensor output(context(), random.chance(0.3) ? dense_info : random_placement(random, dense_info),
                            Guard::Front);
    SCOPED_TRACE(describe(input.info()) + " to " + describe(output.info()));
    const std::vector<double> values = random_values(random, dense_info.type, dense_info.shape.elements());
    input.write(values);
    Plan plan = make_restricted_plan();
    plan_tensor_shift({1, input.info()}, {2, output.info()}, plan);
    run(context(), plan, {input.tensor(), output.tensor()});
    ASSERT_TRUE(identical(output.read(), values));
    ASSERT_TRUE(output.unchanged_outside());
  }
}

// The reference is the CPU kernel, which the function's own tests compare with the definition.
TEST_P(GlesLimitsTest, SplitsFillBorder) {
  for (const std::size_t seed : sample(100, 6)) {
    RandomGenerator random(seed);
    TensorInfo info = random_tensor(random);
    info.offset = random.integer(0, 40);
    for (std::size_t axis = 2; axis < info.shape.size(); ++axis) {
      info.border.begin.push_back(random.integer(0, 2));
      info.border.end.push_back(random.integer(0, 2));
    }
    SCOPED_TRACE(describe(info));
    const FillBorderInfo fill{random.pick({BorderMode::Constant, BorderMode::Replicate}), 77};
    const std::vector<double> values = random_values(random, info.type, info.shape.elements());
    TestTensor actual(context(), info, Guard::Front);
    TestTensor expected(*shared_context("threads"), info);
    actual.write(values);
    expected.write(values);
    Plan plan = make_restricted_plan();
    plan_fill_border({1, info}, fill, plan);
    run(context(), plan, {actual.tensor()});
    FillBorder on_cpu;
    ASSERT_OK(on_cpu.configure(expected.tensor(), fill));
    ASSERT_OK(on_cpu.run());
    ASSERT_TRUE(identical(actual.read(Region::WithBorder), expected.read(Region::WithBorder)));
    ASSERT_TRUE(actual.unchanged_outside(Region::WithBorder));
  }
}

// The reference is a single dispatch of the same shader, which each function's own tests compare with the definition.
TEST_P(GlesLimitsTest, SplitsStridedKernels) {
  using Add = std::function<void(const Operand&, const Operand&, Plan&)>;
  const op::Gather gather{{1, {8, 0, 3, 3, 7}}};
  const std::vector<std::pair<Dims, Add>> cases{
      {{3, 9, 10, 12},
       [](auto& from, auto& to, Plan& plan) {
         plan_elementwise(ArithmeticType::Multiply, {from, {1, get_value(from.info.view({0, 0, 0, 0}, {3, 1, 10, 1}))}},
                          to, {}, plan);
       }},
      {{3, 9, 10, 12},
       [](auto& from, auto& to, Plan& plan) { op::Softmax{{.axis = 2}}.plan_gles({{from}, {to}}, plan); }},
      {{3, 9, 5, 12},
       [](auto& from, auto& to, Plan& plan) { op::Slice{{.step = {-1, 1, -2, -1}}}.plan({{from}, {to}}, plan); }},
      {{3, 5, 10, 12}, [&](auto& from, auto& to, Plan& plan) { gather.plan({{from}, {to}}, plan); }},
      {{3, 20, 7, 12},
       [](auto& from, auto& to, Plan& plan) { op::Resize{{Interpolation::Bilinear}}.plan({{from}, {to}}, plan); }}};
  for (const auto& test_case : cases) {
    RandomGenerator random(1);
    TestTensor input(context(), {{3, 9, 10, 12}, DataType::F32, Layout::NHWC});
    input.write(random_values(random, DataType::F32, input.info().shape.elements()));
    const auto results = [&](const Target& target) {
      const TestTensor output(context(), {test_case.first, DataType::F32, Layout::NHWC}, Guard::Front);
      BoundPlan({{"input", input.tensor()}, {"output", output.tensor(), true}}, [&](Plan& plan) {
        plan = Plan(target, 2);
        test_case.second({1, input.info()}, {2, output.info()}, plan);
      }).run();
      EXPECT_TRUE(output.unchanged_outside());
      return output.read();
    };
    EXPECT_TRUE(identical(results(make_restricted_plan().target()), results({.backend = Backend::Gles})));
  }
}

TEST_P(GlesLimitsTest, ShiftsMoreThanAStorageBlockHolds) {
  if (sampling()) GTEST_SKIP() << "too large for a sample";
  constexpr std::int64_t kCount = (std::int64_t{1} << 25) + 5;
  const Tensor input = allocate_tensor(context(), {.shape = {kCount}, .type = DataType::S32});
  const Tensor output = allocate_tensor(context(), {.shape = {kCount}, .type = DataType::S32, .offset = 1});
  {
    const Mapping mapping = get_value(input.map());
    std::iota(mapping.as<std::int32_t>().begin(), mapping.as<std::int32_t>().end(), 1);
  }
  TensorShift copy = configure_copy(input, output);
  GlSpy spy;
  ASSERT_OK(copy.run());
  std::string calls = spy.take_calls();
  const std::string_view flush = " flush";
  EXPECT_NE(calls.find(flush), std::string::npos) << "it is too long for one submission";
  while (calls.contains(flush)) calls.erase(calls.find(flush), flush.size());
  EXPECT_EQ(calls, "dispatch dispatch dispatch dispatch") << "two blocks, each of over 65,535 groups";
  const Mapping mapping = get_value(output.map());
  std::int32_t next = 0;
  EXPECT_TRUE(std::ranges::all_of(mapping.as<std::int32_t>(), [&](std::int32_t value) { return value == next++; }));
}

TEST(GlesPlan, LimitsTheDispatchesOfAllItsKernelsTogether) {
  Plan plan = make_restricted_plan();
  const auto add = [&](std::size_t count) {
    return catch_as_status("Plan",
                           [&] { plan.add("part", GlesKernel{.dispatches = std::vector<GlesDispatch>(count)}); });
  };
  EXPECT_OK(add(1 << 15));
  EXPECT_OK(add(1 << 15));
  EXPECT_FAILS(Unsupported, "over 65536 dispatches", add(1));
}

TEST_P(GlesLimitsTest, CopiesVec4sWhereBothSidesAreAligned) {
  const auto kernel = [](const TensorInfo& input) {
    return configure_copy(allocate_tensor(context(), input), allocate_tensor(context(), {.shape = {3, 8}})).describe();
  };
  EXPECT_EQ(kernel({.shape = {3, 8}, .strides = {12, 1}, .offset = 4}), "tensor_shift: aligned (gles)");
  EXPECT_EQ(kernel({.shape = {3, 8}, .strides = {12, 1}, .offset = 2}), "tensor_shift: unaligned (gles)");
  EXPECT_EQ(kernel({.shape = {3, 8}, .strides = {10, 1}, .offset = 4}), "tensor_shift: unaligned (gles)");
}

}  // namespace
}  // namespace tarn::test

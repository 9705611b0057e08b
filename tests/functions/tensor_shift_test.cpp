#include "tarn/tensor_shift.h"

#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(TensorShiftTest, every_context_name());

void check_shift(const Context& context, const TensorInfo& source, const TensorInfo& destination,
                 RandomGenerator& random) {
  SCOPED_TRACE(describe(source) + " to " + describe(destination));
  TestTensor input(context, source, random.pick({Guard::Front, Guard::Back}));
  const TestTensor output(context, destination, random.pick({Guard::Front, Guard::Back}));
  std::vector<double> values = random_values(random, source.type, source.shape.elements());
  if (is_float(source.type)) values.front() = stored(source.type, random_special(random));
  input.write(values);
  input.make_read_only();

  TensorShift shift;
  ASSERT_OK(shift.configure(input.tensor(), output.tensor()));
  ASSERT_OK(shift.run());
  ASSERT_TRUE(identical(output.read(), values));
  ASSERT_TRUE(output.unchanged_outside());
  ASSERT_TRUE(input.unchanged());
}

TEST_P(TensorShiftTest, CopiesBetweenRandomStrides) {
  for (const std::size_t seed : sample(600, 60)) {
    RandomGenerator random(seed);
    TensorInfo info{.type = kAllTypes[seed % kAllTypes.size()], .layout = random.pick({Layout::NCHW, Layout::NHWC})};
    const std::int64_t rank = random.integer(0, 6);
    for (std::int64_t axis = 0; axis < rank; ++axis) info.shape.push_back(random.size(1, 3 + (200 >> (rank + 1))));
    const TensorInfo source = random_placement(random, info);
    ASSERT_NO_FATAL_FAILURE(check_shift(context(), source, random_placement(random, info), random));
  }
}

TEST_P(TensorShiftTest, CopiesRowsOfEveryLengthToEveryOffset) {
  RandomGenerator random(1);
  for (const std::size_t i : sample(300, 40)) {
    const std::size_t length = i + 1;
    const TensorInfo rows{.shape = {5, length}, .type = DataType::QU8};
    const TensorInfo strided{
        .shape = rows.shape, .type = rows.type, .strides = {length + 3, 1}, .offset = random.integer(0, 17)};
    ASSERT_NO_FATAL_FAILURE(check_shift(context(), rows, strided, random));
    ASSERT_NO_FATAL_FAILURE(check_shift(context(), strided, rows, random));
  }
}

TEST_P(TensorShiftTest, Transposes) {
  RandomGenerator random(2);
  for (const DataType type : {DataType::QS8, DataType::F16, DataType::F32, DataType::F64}) {
    for (const auto& [rows, columns] : {std::pair{16, 16}, {3, 2100}, {2100, 3}, {17, 300}, {131, 33}}) {
      const TensorInfo info{.shape = {2, rows, columns}, .type = type};
      const TensorInfo transposed{.shape = info.shape, .type = type, .strides = {rows * columns, 1, rows}};
      ASSERT_NO_FATAL_FAILURE(check_shift(context(), info, transposed, random));
    }
  }
}

TEST_P(TensorShiftTest, CopiesOnSeveralThreads) {
  for (const std::size_t seed : sample(12, 2)) {
    RandomGenerator random(seed);
    const TensorInfo info{.shape = {1, 5, 211, 307}, .type = random.pick({DataType::QU8, DataType::F32})};
    const TensorInfo source = random_placement(random, info);
    ASSERT_NO_FATAL_FAILURE(check_shift(context(), source, random_placement(random, info), random));
  }
}

TEST_P(TensorShiftTest, CopiesBetweenChannelsOfOneTensor) {
  TestTensor interleaved(context(), {.shape = {1, 1, 3, 2}, .type = DataType::QU8, .layout = Layout::NHWC});
  interleaved.write({1, 2, 3, 4, 5, 6});
  const auto view_channel = [&](int index) {
    return get_value(interleaved.tensor().view({0, 0, 0, index}, {1, 1, 3, 1}));
  };
  TensorShift shift;
  EXPECT_FAILS(InvalidArgument, "overlaps", shift.configure(view_channel(0), view_channel(0)));
  ASSERT_OK(shift.configure(view_channel(0), view_channel(1)));
  ASSERT_OK(shift.run());
  EXPECT_TRUE(identical(interleaved.read(), {1, 1, 3, 3, 5, 5}));
}

TEST(TensorShiftValidation, RejectsMismatchedTensors) {
  const TensorInfo input{.shape = {2, 3}, .type = DataType::QU8};
  const auto validate = [&](const TensorInfo& output) { return TensorShift::validate(input, output); };
  EXPECT_OK(validate({.shape = {2, 3}, .type = DataType::QU8, .strides = {1, 4}, .offset = 1}));
  EXPECT_FAILS(InvalidArgument, "output is 3x2, but it must be 2x3",
               validate({.shape = {3, 2}, .type = DataType::QU8}));
  EXPECT_FAILS(InvalidArgument, "types differ", validate({.shape = {2, 3}, .type = DataType::QS8}));
  EXPECT_FAILS(InvalidArgument, "layouts differ", validate({{2, 3}, DataType::QU8, Layout::NHWC}));
  EXPECT_FAILS(InvalidArgument, "quantizations differ", validate({{2, 3}, DataType::QU8, Layout::NCHW, {1, 3}}));
  EXPECT_FAILS(InvalidArgument, "overlap", validate({.shape = {2, 3}, .type = DataType::QU8, .strides = {1, 1}}));
}

}  // namespace
}  // namespace tarn::test

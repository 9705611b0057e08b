// The shapes and parameters of other libraries' pooling tests, checked against Tarn's definition.

#include "tests/pooling/harness.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(PoolingSuite, every_context_name());

// Arm Compute Library 17.12's NEON validation.
constexpr std::array<Dims, 6> kAclSmallShapes{
    {{1, 1, 9, 9}, {1, 2, 13, 27}, {3, 1, 64, 128}, {4, 3, 9, 9}, {4, 2, 13, 27}, {5, 3, 9, 9}}};
constexpr std::array<Dims, 4> kAclLargeShapes{
    {{1, 1, 1083, 1921}, {3, 2, 485, 641}, {1, 1, 3117, 4159}, {4, 1, 595, 799}}};

std::vector<Case> make_acl_cases(std::span<const Dims> shapes, DataType type, int fraction_bits = 0) {
  const std::array<PoolingInfo, 4> strides{{{.stride = {1, 1}},
                                            {.stride = {1, 2}},
                                            {.stride = {2, 1}, .padding = {{1, 1}, {1, 1}}},
                                            {.stride = {2, 2}, .padding = {{0, 1}, {0, 1}}}}};
  std::vector<Case> cases;
  for (const Dims& shape : shapes) {
    for (PoolingInfo info : strides) {
      for (const PoolingType operation : kPoolingTypes) {
        for (const int size : {2, 3, 7, 9}) {
          if (!is_float(type) && (operation == L2 || size > 3)) continue;
          for (const bool exclude_padding : {false, true}) {
            if (!is_float(type) && operation == Max && exclude_padding) continue;
            info.type = operation;
            info.size = {size, size};
            info.exclude_padding = exclude_padding;
            cases.push_back({shape, info, type, Quantization::fixed_point(fraction_bits)});
          }
        }
      }
    }
  }
  return cases;
}

// That suite's inputs lie in [-1, 1], in fixed point too.
Case set_unit_values(Case test_case, std::uint64_t seed) {
  test_case.seed = seed;
  if (is_float(test_case.type)) return test_case;
  RandomGenerator random(seed);
  const auto one = static_cast<std::int64_t>(1 / test_case.quantization.scale);
  test_case.values.resize(test_case.shape.elements());
  for (double& value : test_case.values) value = static_cast<double>(random.integer(-one, one));
  return test_case;
}

std::vector<Case> make_acl_fixed_point_cases(std::span<const Dims> shapes, DataType type) {
  std::vector<Case> cases;
  for (int bits = 1; bits <= (type == DataType::QS8 ? 4 : 12); ++bits) {
    for (const Case& test_case : make_acl_cases(shapes, type, bits)) cases.push_back(test_case);
  }
  return cases;
}

void check_acl(const Context& context, const std::vector<Case>& cases) {
  check_cases(context, cases.size(), 8, [&](std::size_t index) { return set_unit_values(cases.at(index), index); });
}

TEST_P(PoolingSuite, AclF32) { check_acl(context(), make_acl_cases(kAclSmallShapes, DataType::F32)); }
TEST_P(PoolingSuite, AclF16) { check_acl(context(), make_acl_cases(kAclSmallShapes, DataType::F16)); }
TEST_P(PoolingSuite, AclQs8) { check_acl(context(), make_acl_fixed_point_cases(kAclSmallShapes, DataType::QS8)); }
TEST_P(PoolingSuite, AclQs16) { check_acl(context(), make_acl_fixed_point_cases(kAclSmallShapes, DataType::QS16)); }

// The expected results are too large to cache for the next context.
TEST_P(PoolingSuite, AclLarge) {
  if (!is_large_suite()) GTEST_SKIP() << "slow; TARN_TEST_LARGE=1 runs it";
  for (const DataType type : {DataType::F32, DataType::F16, DataType::QS8, DataType::QS16}) {
    const std::vector<Case> cases =
        is_float(type) ? make_acl_cases(kAclLargeShapes, type) : make_acl_fixed_point_cases(kAclLargeShapes, type);
    for (const std::size_t index : sample(cases.size(), 4)) {
      ASSERT_TRUE(run_and_check(context(), make_test_data(set_unit_values(cases[index], index))));
    }
  }
}

TEST_P(PoolingSuite, AclValidateTable) {
  const auto validate = [](const TensorInfo& input, const TensorInfo& output, const PoolingInfo& info) {
    return PoolingLayer::validate(input, output, info, context());
  };
  const auto make_fixed_point_info = [](const Dims& shape, DataType type, int bits) {
    return TensorInfo{.shape = shape, .type = type, .quantization = Quantization::fixed_point(bits)};
  };
  const Dims in{1, 2, 13, 27};
  const Dims out{1, 2, 11, 25};
  const PoolingInfo average{.type = Average, .size = {3, 3}};
  EXPECT_FAILS(InvalidArgument, "types differ", validate({in}, {out, DataType::F16}, average));
  EXPECT_FAILS(InvalidArgument, "gives 1x2x11x25", validate({in}, {{1, 2, 10, 25}}, average));
  EXPECT_OK(
      validate(make_fixed_point_info(in, DataType::QS8, 4), make_fixed_point_info(out, DataType::QS8, 5), average));
  EXPECT_OK(
      validate(make_fixed_point_info(in, DataType::QS16, 11), make_fixed_point_info(out, DataType::QS16, 11), average));
  EXPECT_FAILS(InvalidArgument, "padding of the width",
               validate({in}, {{1, 2, 12, 30}}, {.type = Average, .size = {2, 2}, .padding = {{0, 2}, {0, 2}}}));
  EXPECT_FAILS(InvalidArgument, "padding of the height",
               validate({in}, {{1, 2, 16, 26}}, {.type = Average, .size = {2, 2}, .padding = {{2, 0}, {2, 0}}}));
  EXPECT_OK(validate({{1, 5, 13, 15}}, {{1, 5, 1, 1}}, PoolingInfo::global(Average)));
  EXPECT_FAILS(InvalidArgument, "gives 1x5x1x1", validate({{1, 5, 13, 13}}, {{1, 5, 2, 2}}, PoolingInfo::global(Max)));
  EXPECT_FAILS(InvalidArgument, "gives 1x5x1x1", validate({{1, 5, 13, 13}}, {out}, PoolingInfo::global(Average)));
}

TEST_P(PoolingSuite, InceptionV4) {
  const PoolingInfo max{.size = {3, 3}, .stride = {2, 2}, .rounding = Rounding::Ceil};
  const PoolingInfo average{.type = Average,
                            .size = {3, 3},
                            .padding = {{1, 1}, {1, 1}},
                            .rounding = Rounding::Ceil,
                            .exclude_padding = true};
  const std::array<Case, 7> layers{{{{1, 64, 147, 147}, max},
                                    {{1, 192, 71, 71}, max},
                                    {{1, 384, 35, 35}, average},
                                    {{1, 384, 35, 35}, max},
                                    {{1, 1024, 17, 17}, average},
                                    {{1, 1024, 17, 17}, max},
                                    {{1, 1536, 8, 8}, average}}};
  std::vector<Case> cases;
  for (Case test_case : layers) {
    if (sampling()) test_case.shape[1] /= 16;
    for (const DataType type : {DataType::F32, DataType::F16, DataType::QU8}) {
      test_case.type = type;
      cases.push_back(test_case);
    }
  }
  check_cases(context(), cases, 2);
}

TEST_P(PoolingSuite, PaddleLiteGlobal) {
  std::vector<Case> cases;
  for (const int n : {1, 3, 4, 11}) {
    for (const int c : {1, 3, 11, 1024}) {
      for (const int h : {1, 3, 4, 11}) {
        for (const int w : {1, 3, 4, 12}) {
          for (const PoolingType type : {Max, Average}) cases.push_back({{n, c, h, w}, PoolingInfo::global(type)});
        }
      }
    }
  }
  check_cases(context(), cases, 6);
}

std::vector<Case> make_paddle_lite_geometries() {
  std::vector<Case> cases;
  for (const int size : {2, 3}) {
    for (const int stride : {1, 2}) {
      for (const int pad : {0, 1}) {
        for (const Rounding rounding : {Rounding::Floor, Rounding::Ceil}) {
          const PoolingInfo info{Max, {size, size}, {stride, stride}, {{pad, pad}, {pad, pad}}, {}, rounding};
          for (const int h : {2, 3, 4, 11}) {
            for (const int w : {2, 3, 4, 11}) cases.push_back({{2, 3, h, w}, info});
          }
        }
      }
    }
  }
  return cases;
}

TEST_P(PoolingSuite, PaddleLiteWindows) {
  std::vector<Case> cases;
  int refused = 0;
  for (Case test_case : make_paddle_lite_geometries()) {
    if (!reference_shape(test_case.shape, test_case.info)) {
      EXPECT_FAILS(InvalidArgument, "no output", PoolingLayer::output_info({test_case.shape}, test_case.info))
          << describe(test_case);
      ++refused;
      continue;
    }
    cases.push_back(test_case);
    test_case.info.type = Average;
    cases.push_back(test_case);
    test_case.info.exclude_padding = true;
    cases.push_back(test_case);
  }
  EXPECT_EQ(refused, 21);
  check_cases(context(), cases, 20);
}

TEST_P(PoolingSuite, ArmNnDeserializer) {
  const auto check = [](PoolingType operation, DataType type, const std::vector<double>& values, double expected) {
    PoolingTestData test_data =
        make_test_data({.shape = {1, 1, 2, 2}, .info = {operation, {2, 2}, {2, 2}}, .type = type, .values = values});
    test_data.expected.values = {{expected, expected}};
    return run_and_check(context(), test_data);
  };
  EXPECT_TRUE(check(Average, DataType::F32, {2, 3, 5, 2}, 3));
  EXPECT_TRUE(check(Max, DataType::F32, {2, 5, 5, 2}, 5));
  EXPECT_TRUE(check(Average, DataType::QU8, {20, 40, 60, 80}, 50));
  EXPECT_TRUE(check(Max, DataType::QU8, {20, 40, 60, 80}, 80));
}

}  // namespace
}  // namespace tarn::test

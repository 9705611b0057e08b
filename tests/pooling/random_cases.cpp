#include "tests/pooling/random_cases.h"

#include <algorithm>
#include <cmath>

#include "tests/pooling/reference.h"
#include "tests/support/random.h"
#include "tests/support/values.h"

namespace tarn::test {
namespace {

using Int64 = std::int64_t;

// These limits on the larger tensor's elements and on the reference's reads keep a case fast.
constexpr double kTypicalElements = 12'000;
constexpr double kMaxElements = 150'000;
constexpr double kMaxReads = 2e6;

// The upper bound of each random parameter of an axis.
struct Ranges {
  Int64 input;
  Int64 size;
  Int64 stride = 1;
  Int64 dilation = 1;
};

void add_axis(RandomGenerator& random, Case& test_case, const Ranges& ranges, Int64 min_size = 1) {
  const Int64 size = random.integer(min_size, ranges.size);
  const Int64 dilation = random.chance(0.5) ? random.size(1, ranges.dilation) : 1;
  const Int64 span = ((size - 1) * dilation) + 1;
  // The input is usually at least one window long, but sometimes the window overhangs both ends.
  test_case.shape.push_back(random.size(1, ranges.input) + (random.chance(0.8) ? span - 1 : 0));
  test_case.info.size.push_back(size);
  test_case.info.stride.push_back(random.size(1, ranges.stride));
  test_case.info.dilation.push_back(dilation);
}

void add_axes(RandomGenerator& random, Case& test_case, Int64 rank, const Ranges& ranges) {
  for (Int64 axis = 0; axis < rank; ++axis) add_axis(random, test_case, ranges);
}

void add_square_window(RandomGenerator& random, Case& test_case, Int64 size, Int64 stride, const Dims& max_size) {
  for (const Int64 length : max_size)
    test_case.shape.push_back(random.size(1, length) + (random.chance(0.9) ? size - 1 : 0));
  test_case.info.size = Dims::filled(max_size.size(), size);
  test_case.info.stride = Dims::filled(max_size.size(), stride);
}

void add_common_window(RandomGenerator& random, Case& test_case, const Dims& max_size) {
  const Int64 size = random.pick({2, 2, 3, 3, 3, 5});
  add_square_window(random, test_case, size, random.pick<Int64>({1, 1, 2, 2, 2, size}), max_size);
}

void add_padding(RandomGenerator& random, PoolingInfo& info) {
  info.rounding = random.pick({Rounding::Floor, Rounding::Ceil});
  const double kind = random.uniform(0, 1);
  if (kind < 0.25) return;
  if (kind < 0.4) {
    info.padding = random.chance(0.5) ? Padding::same_upper() : Padding::same_lower();
    return;
  }
  for (std::size_t axis = 0; axis < info.size.size(); ++axis) {
    const Int64 max_padding = (info.size[axis] - 1) * (info.dilation.empty() ? 1 : info.dilation[axis]);
    info.padding.begin.push_back(kind < 0.7 ? max_padding / 2 : random.integer(0, max_padding));
    info.padding.end.push_back(kind < 0.7 ? max_padding / 2 : random.integer(0, max_padding));
  }
}

void add_plane(RandomGenerator& random, Case& test_case) {
  const Int64 rank = random.pick({1, 2, 2, 2, 3});
  const double elements = random.chance(0.8) ? 1500 : kMaxElements;
  const auto max_size = static_cast<Int64>(std::pow(elements, 1.0 / static_cast<double>(rank)));
  for (Int64 axis = 0; axis < rank; ++axis) {
    test_case.shape.push_back(random.chance(0.5) ? random.size(1, max_size) : random.integer(1, max_size));
  }
}

void add_huge_window(RandomGenerator& random, Case& test_case) {
  if (random.chance(0.2)) {
    for (int axis = 0; axis < 2; ++axis) add_axis(random, test_case, {.input = 4, .size = 300, .stride = 3}, 257);
    return;
  }
  const Int64 rank = random.integer(1, 3);
  const Int64 long_axis = random.integer(0, rank - 1);
  for (Int64 axis = 0; axis < rank; ++axis) {
    if (axis == long_axis) {
      add_axis(random, test_case, {.input = 400, .size = random.pick({260, 700, 3000}), .stride = 400, .dilation = 2},
               255);
    } else {
      add_axis(random, test_case, {.input = 12, .size = 3, .stride = 2});
    }
  }
}

void add_large_window(RandomGenerator& random, Case& test_case) {
  if (random.chance(0.5)) {
    add_square_window(random, test_case, random.integer(4, 31), 1, {24, 70});
  } else {
    add_axes(random, test_case, random.pick({1, 2, 2, 2, 3}), {.input = 40, .size = 31, .stride = 4, .dilation = 2});
  }
}

// Adds the spatial axes to a shape that has its batch and channels.
void add_geometry(RandomGenerator& random, Family family, Case& test_case) {
  switch (family) {
    case Family::Common:
      add_common_window(random, test_case, {40, 150});
      break;
    case Family::AnyWindow:
      add_axis(random, test_case, {.input = 30, .size = 7, .stride = 5, .dilation = 3});
      add_axis(random, test_case, {.input = 100, .size = 9, .stride = 5, .dilation = 3});
      break;
    case Family::Line:
      add_axis(random, test_case, {.input = 600, .size = 12, .stride = 8, .dilation = 4});
      break;
    case Family::Volume:
      if (random.chance(0.4)) {
        add_common_window(random, test_case, {8, 12, 40});
      } else {
        add_axes(random, test_case, 3, {.input = 16, .size = 4, .stride = 3, .dilation = 2});
      }
      break;
    case Family::Global:
      add_plane(random, test_case);
      if (random.chance(0.3)) test_case.info.size = Dims(std::span(test_case.shape.begin() + 2, test_case.shape.end()));
      return;
    case Family::Adaptive:
      add_plane(random, test_case);
      for (std::size_t axis = 2; axis < test_case.shape.size(); ++axis) {
        test_case.info.output_size.push_back(
            random.size(1, random.chance(0.8) ? test_case.shape[axis] : (3 * test_case.shape[axis]) + 4));
      }
      return;
    case Family::LargeWindow:
      add_large_window(random, test_case);
      break;
    case Family::HugeWindow:
      add_huge_window(random, test_case);
      break;
    case Family::ManySmallPlanes:
      test_case.shape = {random.size(1, 12), random.size(16, 1100)};
      add_common_window(random, test_case, {8, 16});
      break;
    case Family::WidePlanes:
      add_common_window(random, test_case, {6, 20});
      test_case.shape[random.chance(0.8) ? 3 : 2] += random.size(200, 20'000);
      break;
    case Family::Sparse:
      add_axes(random, test_case, random.integer(1, 2), {.input = 300, .size = 4, .stride = 90, .dilation = 70});
      break;
  }
  add_padding(random, test_case.info);
}

// Reduces the batch and channels until the case is fast. Returns false if it is invalid, or too slow with one plane.
bool fit_to_budget(RandomGenerator& random, Case& test_case) {
  const auto count_elements = [](const Dims& shape) { return static_cast<double>(shape.elements()); };
  const auto count_plane_elements = [&](const Dims& shape) {
    return count_elements(shape) / static_cast<double>(shape[0] * shape[1]);
  };
  const std::optional<Dims> output = reference_shape(test_case.shape, test_case.info);
  if (!output) return false;
  const double plane = std::max(count_plane_elements(test_case.shape), count_plane_elements(*output));
  const double reads =
      test_case.info.size.empty() ? plane : count_plane_elements(*output) * count_elements(test_case.info.size);
  if (plane > kMaxElements || reads > kMaxReads) return false;
  const double budget = random.chance(0.05) ? kMaxElements : kTypicalElements;
  const Int64 planes = std::max<Int64>(1, static_cast<Int64>(std::min(budget / plane, kMaxReads / reads)));
  if (test_case.shape[0] * test_case.shape[1] > planes)
    test_case.shape[0] = std::max<Int64>(1, planes / test_case.shape[1]);
  test_case.shape[1] = std::min(test_case.shape[1], planes);
  return true;
}

Quantization random_quantization(RandomGenerator& random, DataType type) {
  if (type != DataType::QU8 && random.chance(0.3)) {
    return Quantization::fixed_point(static_cast<int>(random.integer(0, type == DataType::QS16 ? 14 : 7)));
  }
  const auto scale = static_cast<float>(random.uniform(0.2, 20) / (type == DataType::QS16 ? 32768 : 128));
  return {scale, static_cast<std::int32_t>(random_values(random, type, 1).front())};
}

void add_quantization(RandomGenerator& random, Case& test_case) {
  test_case.quantization = random_quantization(random, test_case.type);
  if (!random.chance(0.3)) return;
  Quantization output = random_quantization(random, test_case.type);
  // Most ratios neither saturate every result nor round it to zero.
  if (random.chance(0.8))
    output.scale = test_case.quantization.scale * random.pick({0.3F, 0.5F, 0.77F, 1.0F, 1.9F, 2.0F});
  if (random.chance(0.3)) output.zero_point = test_case.quantization.zero_point;
  test_case.output_quantization = output;
}

void add_options(RandomGenerator& random, Case& test_case) {
  PoolingInfo& info = test_case.info;
  info.type = random.pick({Max, Max, Average, Average, L2});
  info.exclude_padding = random.chance(0.5);
  if (info.type == Max) {
    test_case.indices = random.chance(0.35);
  } else if (random.chance(0.15)) {
    info.divisor = random.pick<Int64>({1, 2, random.size(3, 100), random.size(100, INT32_MAX)});
  }
  if (random.chance(0.2)) {
    const auto low = static_cast<float>(random.uniform(-0.6, 0.4));
    info.clamp = random.pick({Clamp::relu(), Clamp::relu6(), Clamp{low, low + 0.5F}, Clamp{.max = low}});
  }
  test_case.type = kPoolableTypes.at(random.bits() % kPoolableTypes.size());
  if (!is_float(test_case.type)) add_quantization(random, test_case);
  test_case.distribution =
      random.pick({Distribution::Uniform, Distribution::Uniform, Distribution::Uniform, Distribution::Negative,
                   Distribution::FewValues, Distribution::Special, Distribution::Special,
                   random.pick({Distribution::Highest, Distribution::Lowest})});
  test_case.has_random_strides = random.chance(0.3);
}

}  // namespace

Case make_random_case(Family family, std::uint64_t index) {
  const std::uint64_t seed = (index * kFamilyCount) + static_cast<std::uint64_t>(family);
  // This stream is independent of the one that generates the values.
  RandomGenerator random(RandomGenerator(seed).bits());
  for (;;) {
    const Int64 channels =
        random.pick({random.integer(1, 4), random.size(1, 300), random.size(1, 300), 8 * random.size(1, 32)});
    Case test_case{.shape = {random.chance(0.6) ? 1 : random.integer(2, 4), channels}, .seed = seed};
    add_geometry(random, family, test_case);
    if (!fit_to_budget(random, test_case)) continue;
    add_options(random, test_case);
    return test_case;
  }
}

Case make_random_case(std::uint64_t index) {
  constexpr std::uint64_t kFirstUnusedIndex = 1'000'000;
  return make_random_case(static_cast<Family>(index % kFamilyCount), kFirstUnusedIndex + (index / kFamilyCount));
}

}  // namespace tarn::test

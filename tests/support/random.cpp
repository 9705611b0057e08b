#include "tests/support/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "tests/support/values.h"

namespace tarn::test {
namespace {

const char* get_sample_seed() { return std::getenv("TARN_TEST_SAMPLE"); }

std::vector<std::size_t> make_sequence(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void shuffle(RandomGenerator& random, std::vector<std::size_t>& indices) {
  for (std::size_t remaining = indices.size(); remaining > 1; --remaining)
    std::swap(indices[remaining - 1], indices[random.bits() % remaining]);
}

Dims strides_with_gaps(RandomGenerator& random, const Dims& shape) {
  std::vector<std::size_t> order = make_sequence(shape.size());
  if (random.chance(0.15)) shuffle(random, order);
  Dims strides = shape;
  std::int64_t stride = random.chance(0.15) ? random.integer(2, 3) : 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    // An axis of size 1 may have any stride.
    strides[order[i]] = shape[order[i]] == 1 && random.chance(0.2) ? random.pick({1, INT32_MAX}) : stride;
    stride *= shape[order[i]];
    if (random.chance(0.4)) stride += random.chance(0.6) ? random.integer(1, 5) : -stride & 15;
  }
  return strides;
}

}  // namespace

std::int64_t RandomGenerator::size(std::int64_t low, std::int64_t high) {
  const double exponent = uniform(std::log(static_cast<double>(low)), std::log(static_cast<double>(high + 1)));
  return std::clamp(static_cast<std::int64_t>(std::exp(exponent)), low, high);
}

std::vector<double> random_values(RandomGenerator& random, DataType type, std::size_t count) {
  std::vector<double> values(count);
  for (double& value : values) {
    if (is_float(type) || type == DataType::F64) {
      value = stored(type, random.uniform(-1, 1));
    } else {
      value = decode(type, type == DataType::Bool ? random.bits() & 1 : random.bits());
    }
  }
  return values;
}

double random_special(RandomGenerator& random) {
  constexpr std::uint64_t kExponent = 0x7FF0000000000000;
  // A payload in only the lowest bit gives the NaN that is adjacent to infinity.
  const std::uint64_t magnitude =
      random.pick<std::uint64_t>({kExponent | (random.bits() >> 12) | 1, kExponent | 1, kExponent, kExponent, 0, 0});
  return std::bit_cast<double>(magnitude | (random.bits() << 63));
}

TensorInfo random_placement(RandomGenerator& random, TensorInfo info) {
  if (random.chance(0.7)) info.offset = random.chance(0.7) ? random.integer(1, 19) : 16 * random.integer(1, 20);
  if (info.shape.size() > 2 && random.chance(0.35)) {
    for (std::size_t axis = 2; axis < info.shape.size(); ++axis) {
      info.border.begin.push_back(random.integer(0, 2));
      info.border.end.push_back(random.integer(0, 2));
    }
  }
  if (random.chance(0.6)) info.strides = strides_with_gaps(random, get_region_shape(info, Region::WithBorder));
  return info;
}

bool sampling() { return get_sample_seed() != nullptr && *get_sample_seed() != '\0'; }

bool is_large_suite() { return std::getenv("TARN_TEST_LARGE") != nullptr; }

std::vector<std::size_t> sample(std::size_t count, std::size_t reduced_count) {
  std::vector<std::size_t> indices = make_sequence(count);
  if (!sampling() || reduced_count >= count) return indices;
  RandomGenerator random(std::strtoull(get_sample_seed(), nullptr, 10));
  shuffle(random, indices);
  indices.resize(reduced_count);
  return indices;
}

}  // namespace tarn::test

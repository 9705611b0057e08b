#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "tarn/tensor_info.h"

namespace tarn::test {

// SplitMix64. Unlike <random>'s distributions, it gives the same values with every standard library. Generate one value
// per statement, or use a braced list: compilers evaluate a call's arguments in different orders.
class RandomGenerator {
 public:
  explicit RandomGenerator(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
  }
  // Returns an integer in [low, high].
  std::int64_t integer(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  // Returns a log-uniform integer in [low, high]. `low` must be at least 1.
  std::int64_t size(std::int64_t low, std::int64_t high);
  double uniform(double low, double high) { return low + ((high - low) * static_cast<double>(bits() >> 11) * 0x1p-53); }
  bool chance(double probability) { return uniform(0, 1) < probability; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }

 private:
  std::uint64_t state_;
};

// Returns exactly representable values: uniform in [-1, 1] for floats, and over the full range for integers.
std::vector<double> random_values(RandomGenerator& random, DataType type, std::size_t count);

// Returns a NaN with any payload, an infinity or a zero, each of either sign.
double random_special(RandomGenerator& random);

// Gives a dense tensor a random offset, border and strides, which may have gaps or permute the axes.
TensorInfo random_placement(RandomGenerator& random, TensorInfo info);

// TARN_TEST_SAMPLE=<seed> selects the reduced test suite, for emulators and sanitizers.
bool sampling();
// TARN_TEST_LARGE=1 selects the slow variants of tests.
bool is_large_suite();
// Returns the indices [0, count), or `reduced_count` random ones in the reduced test suite.
std::vector<std::size_t> sample(std::size_t count, std::size_t reduced_count);

}  // namespace tarn::test

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tarn/activation.h"
#include "tarn/padding.h"
#include "tests/support/random.h"

namespace tarn::test {

// Draws attributes and tensor descriptions for the operator cases.
//
// The tests construct it from a seed, and every value is then within its requested range. The fuzzer constructs it from
// its input, about one byte per value. The first byte sets the rate at which values are corrupted instead: extreme,
// outside their enum, NaN, or of the wrong length. Code that draws a case must therefore tolerate any value.
class CaseGenerator {
 public:
  explicit CaseGenerator(std::uint64_t seed) : random_(seed) {}
  explicit CaseGenerator(std::span<const std::byte> fuzzer_input);

  // These two are never corrupted.
  std::size_t draw_index(std::size_t count);
  bool draw_one_in(std::size_t count) { return draw_index(count) == count - 1; }
  bool should_corrupt();

  // Ranges include both ends.
  std::int64_t draw_integer(std::int64_t low, std::int64_t high);
  int draw_int(int low, int high) { return static_cast<int>(draw_integer(low, high)); }
  // The size is log-uniform from 1.
  std::int64_t draw_size(std::int64_t high);
  float draw_float(float low, float high);
  template <typename Enum>
  Enum draw_enum(Enum last) {
    return static_cast<Enum>(draw_int(0, static_cast<int>(last)));
  }
  // The axis may be negative.
  int draw_axis(std::size_t rank) { return draw_int(-static_cast<int>(rank), static_cast<int>(rank) - 1); }
  Dims draw_list(std::size_t count, std::int64_t low, std::int64_t high);
  Dims draw_optional_list(std::size_t count, std::int64_t low, std::int64_t high);

  Activation draw_activation();
  Padding draw_padding(std::size_t axis_count, std::int64_t high);
  Quantization draw_quantization();
  DataType draw_float_type() { return draw_enum(DataType::F16); }
  DataType draw_type() { return draw_enum(DataType::Bool); }
  // The tensor is dense.
  TensorInfo draw_tensor(std::int64_t min_rank, std::int64_t max_rank, DataType type);
  // May add an offset, a border or gaps to a dense tensor. When fuzzing, a gap may be terabytes wide.
  TensorInfo draw_placement(TensorInfo info);

  // This is for data that has too many values to take from the fuzzer's input.
  RandomGenerator& random() { return random_; }

 private:
  std::int64_t draw_extreme();
  void insert_wide_gap(TensorInfo& info);
  void corrupt_field(TensorInfo& info);

  RandomGenerator random_{0};
  bool is_fuzzing_ = false;
  std::span<const std::byte> input_;
  // The probability of corruption, in 256ths.
  std::size_t corruption_rate_ = 0;
};

}  // namespace tarn::test

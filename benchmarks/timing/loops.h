#pragma once

#include <cstddef>

#include "core/isa.h"

namespace tarn::bench {

// Reads `input_lines` cache lines once and writes `output_lines` once, with no arithmetic to speak of.
using FloorLoop = void (*)(const std::byte* input, std::size_t input_lines, std::byte* output,
                           std::size_t output_lines);

// The benchmark's own loops, in one instruction set's widest vectors.
struct Loops {
  static constexpr std::size_t kFloorForms = 5;

  FloorLoop floors[kFloorForms];
  void (*widen_halves)(const std::byte* input, std::byte* output, std::size_t count);
  void (*narrow_floats)(const std::byte* input, std::byte* output, std::size_t count);
};

template <Isa>
Loops get_loops();

}  // namespace tarn::bench

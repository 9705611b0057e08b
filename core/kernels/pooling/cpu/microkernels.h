#pragma once

// The interface between pooling's portable planning code and its microkernels, which are compiled for each instruction
// set. Only plain data crosses it. Offsets are in bytes.

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/isa.h"
#include "tarn/tensor_info.h"

namespace tarn::pooling {

// Each arithmetic is implemented by one policy (see policy.h).
enum class Arithmetic {
  Max,
  MaxWithIndices,
  Sum,
  // An 8-bit Average in 16-bit lanes, for divisors whose Q15 reciprocal gives the exact quotient.
  Int16Sum,
  SumOfSquares,
  // A double-precision sum, for windows that would overflow or lose accuracy in the other arithmetics.
  DoubleSum,
};

// x / d is (x * multiplier) >> (32 + shift) for x below 2^31. With a multiplier of 0, it is x >> shift.
struct Reciprocal {
  std::uint32_t multiplier;
  std::uint32_t shift;
};

// The parameters that convert an accumulator to an output.
struct Epilogue {
  bool has_clamp;
  // The bounds are quantized values if the tensors are quantized.
  float clamp_min;
  float clamp_max;
  std::int32_t input_zero_point;
  std::int32_t output_zero_point;
  // The input scale divided by the output scale.
  double rescale;
  // Whether an integer average needs more than float precision to round exactly.
  bool needs_correction;
  // An element's index is `offset / channels % plane_size`. plane_size is 0 if there is only one image.
  Reciprocal channel_reciprocal;
  Reciprocal plane_reciprocal;
  std::uint32_t plane_size;
  // These are for Arithmetic::DoubleSum, whose microkernels serve every type.
  DataType input_type;
  DataType output_type;
  bool is_l2;
};

// The arguments that are the same for every microkernel call of a kernel run.
struct Invariants {
  const Epilogue* epilogue;
  const std::byte* input;
  const std::byte* output;
  std::byte* indices;
  // The offset from a partial maximum to its index.
  Index index_offset_bytes;
};

// The number of taps that a window reads, and the divisor of their sum.
struct TapCounts {
  std::int32_t read = 1;
  std::int32_t divisor = 1;
};

struct Loop {
  Index count = 1;
  Index src_stride_bytes = 0;
  Index dst_stride_bytes = 0;
};

// A 2-D grid of lines, each of `lanes` contiguous elements. Vectors run along the lines.
struct Lines {
  const std::byte* src = nullptr;
  std::byte* dst = nullptr;
  Index lanes = 1;
  Loop outer{};
  Loop inner{};
};

struct TapLoop {
  Index count = 1;
  Index stride_bytes = 0;
};

// Each destination line is the reduction of a box of source lines.
struct BoxReduction {
  Lines lines{};
  TapLoop depth{};
  TapLoop rows{};
  TapLoop columns{};
  TapCounts tap_counts{};
};

// Reduces long overlapping windows along one axis, at a cost that is independent of the window size.
struct Scan {
  Lines lines{};
  // Window i covers `size` elements from `i * stride - pad`, clipped to [0, inputs).
  Loop outputs{};
  Index inputs = 0;
  Index size = 0;
  Index stride = 0;
  Index pad = 0;
  TapCounts tap_counts{};
  // This holds kScanVectors vectors for each of `ceil(size / stride)` outputs.
  std::byte* scratch = nullptr;
};

inline constexpr Index kScanVectors = 4;

// Reduces one input row along the width, and merges it with the earlier rows of its window, whose accumulators
// ("carries") are in scratch memory. The outer loop runs over rows that all merge into `carry_out`.
struct Stream {
  Lines lines{};
  // The count is 0 if every row of the window has already been read.
  TapLoop taps{};
  const std::byte* const* carries = nullptr;
  Index carry_count = 0;
  // The merged accumulators go to the output if stores_output is set. carry_out receives the row's own accumulators if
  // carries_own_row is set, and otherwise the merged ones, unless those went to the output.
  bool stores_output = false;
  bool carries_own_row = false;
  std::byte* carry_out = nullptr;
  // The offset of these lines in `carry_out` and in each of `carries`.
  Index carry_offset = 0;
  TapCounts tap_counts{};
};

// One vector of outputs, whose taps are shuffled out of a short segment of each input row.
struct ShuffleGroup {
  std::int32_t src_offset;
  std::int32_t dst_offset;
  std::int32_t pattern_offset;
  // The group repeats along the row, advancing by src_stride_bytes each time.
  std::int32_t repeat_count;
  std::int32_t src_stride_bytes;
  std::uint16_t rows;
  // The number of leading elements of the segment that contain taps.
  std::uint16_t extent;
  std::uint8_t lanes;
  // Whether a full vector may be stored, because all lanes are outputs or later groups overwrite the excess.
  bool has_full_store;
};

// Runs a list of shuffle groups once for each iteration.
struct Lookup {
  const std::byte* src;
  std::byte* dst;
  Loop iterations;
  // The number of iterations that run each group before the next group, to amortize its setup.
  Index block_size;
  const ShuffleGroup* groups;
  Index group_count;
  const std::byte* patterns;
  Index row_stride_bytes;
  TapLoop depth_taps;
  Index columns;
};

// The taps of a shuffle group, before encode_pattern() converts them for one instruction set.
struct LookupPattern {
  Index columns;
  // Indexed by column and lane. An entry is -1 if the lane's window has no tap in that column.
  const int* segment_indices;
  // Indexed by lane.
  const TapCounts* tap_counts;
};

// Reduces each plane of `length` contiguous elements to one output.
struct HorizontalReduction {
  const std::byte* src;
  std::byte* dst;
  Index plane_count;
  Index plane_stride_bytes;
  Index length;
  TapCounts tap_counts;
};

template <typename Arguments>
using Microkernel = void (*)(const Invariants&, const Arguments&);

// One microkernel for each kind of source and destination. Partials are accumulators in scratch memory.
template <typename Arguments>
struct Stages {
  Microkernel<Arguments> input_to_output;
  Microkernel<Arguments> input_to_partials;
  Microkernel<Arguments> partials_to_partials;
  Microkernel<Arguments> partials_to_output;
};

inline constexpr Index kSlideColumns = 3;

// A BoxReduction of kSlideColumns columns that moves by `stride` columns and keeps shared ones in registers.
struct Slide {
  Index rows;
  Index stride;
  bool is_3d;
  Microkernel<BoxReduction> run;
};

// A BoxReduction from the input to the output, with a compile-time tap count.
struct FixedBoxReduction {
  Index taps;
  Microkernel<BoxReduction> run;
};

// A Stream with compile-time counts. It carries its own row if and only if it stores outputs.
struct FixedStream {
  Index taps;
  Index carries;
  bool stores_output;
  Microkernel<Stream> run;
};

// A Lookup with segments of `vectors` vectors. A nonzero `taps` is the column count and the maximum row count.
struct FixedLookup {
  Index vectors;
  Index taps;
  // If this is false, only each group's extent is loaded.
  bool has_full_loads;
  Microkernel<Lookup> run;
};

template <typename T>
struct List {
  const T* items;
  Index count;

  [[nodiscard]] const T* begin() const { return items; }
  [[nodiscard]] const T* end() const { return items + count; }
};

// The microkernels for one arithmetic, type and instruction set. Unavailable ones are null or empty.
struct Microkernels {
  Index lanes;
  Index vector_bytes;
  // partial_bytes is the size of one lane of partials, and carry_bytes of one accumulator.
  Index partial_bytes;
  Index carry_bytes;
  // Whether a partial vector costs no more than a full one.
  bool has_masks;
  Stages<BoxReduction> reduce;
  Stages<Scan> scan;
  // This reduces the input to the output, `wide_lanes` lanes at a time.
  Microkernel<BoxReduction> wide_reduce;
  Index wide_lanes;
  List<FixedBoxReduction> fixed_reductions;
  List<Slide> slides;
  Microkernel<Stream> stream;
  List<FixedStream> fixed_streams;
  List<FixedLookup> lookups;
  // Writes a group's pattern to the vector-aligned `pattern`, unless that is null. Returns its size in bytes.
  Index (*encode_pattern)(const Invariants&, const LookupPattern&, std::byte* pattern);
  Microkernel<HorizontalReduction> reduce_horizontal;
};

template <Isa>
const Microkernels& get_max_microkernels(Arithmetic arithmetic, DataType type);
template <Isa>
const Microkernels& get_sum_microkernels(Arithmetic arithmetic, DataType type);
// Returns F16 Max in Armv8.2's half-precision instructions.
template <CpuFeature>
const Microkernels& get_half_max_microkernels();

}  // namespace tarn::pooling

#pragma once

// The interface between GEMM planning and the microkernels. Strides and offsets are in bytes.

#include <cstddef>

#include "core/arithmetic.h"
#include "core/isa.h"
#include "tarn/tensor_info.h"

namespace tarn {

struct Target;

// The L2 capacity that one operand may occupy, and keep while the other operands stream through.
#if defined(__x86_64__)
inline constexpr Index kL2BudgetBytes = 320 << 10;
#else
inline constexpr Index kL2BudgetBytes = 96 << 10;
#endif

// The destination of rows of sums, and the part of the epilogue that microkernels apply in registers.
struct OutputTile {
  std::byte* output = nullptr;
  Index stride = 0;
  // Null, or rows to add before the clamp.
  const std::byte* residual = nullptr;
  Index residual_stride = 0;
  Index column_count = 0;
  bool has_clamp = false;
  float min = 0;
  float max = 0;

  // Returns the tile that starts `rows` rows and `column_bytes` bytes further on.
  [[nodiscard]] OutputTile advance(Index rows, Index column_bytes = 0) const {
    OutputTile tile = *this;
    tile.output += (rows * stride) + column_bytes;
    if (residual != nullptr) tile.residual += (rows * residual_stride) + column_bytes;
    return tile;
  }
};

// The product of some rows and one panel of weights. Row r reads its inputs at `input + row_offsets[r] + k_offsets[i]`,
// so a convolution needs no copy of its windows.
struct GemmArguments {
  const std::byte* input = nullptr;
  const Index* row_offsets = nullptr;
  Index row_count = 0;
  // Each of the first `block_count` offsets addresses kr consecutive inputs. Each of the others addresses one input.
  const Index* k_offsets = nullptr;
  Index block_count = 0;
  Index remainder_count = 0;
  // The rows of these three operands are padded to whole vectors. The weights have one row per input.
  const std::byte* weights = nullptr;
  // Null, or one row of the accumulator type.
  const std::byte* bias = nullptr;
  // Null, or `row_count` rows of the accumulator type: the sums over the previous slices of K.
  const std::byte* partial_sums = nullptr;
  // The weights of the next call, which this call prefetches.
  const std::byte* next_weights = nullptr;
  OutputTile tile{};
};

struct GemmType {
  DataType type;
  Index element_bytes;

  [[nodiscard]] Index get_bytes(Index element_count) const { return element_count * element_bytes; }
};

inline constexpr GemmType kGemmF32{DataType::F32, 4};
inline constexpr GemmType kGemmF16{DataType::F16, 2};

// A microkernel, with the types, the blocking and the weight layout that it requires.
struct GemmConfig {
  Isa isa;
  GemmType input;
  GemmType weight;
  GemmType accumulator;
  GemmType output;
  // The rows and columns of the largest register tile, and the unroll factor along K.
  Index mr;
  Index nr;
  Index kr;
  // The accumulators per vector. It is a power of two that divides nr.
  Index lane_count;
  // Packs the `row_count` rows of weights that belong to one entry of `k_offsets`.
  void (*pack_weights)(const float* rows, Index row_stride_floats, Index row_count, Index column_count,
                       std::byte* packed);
  void (*microkernel)(const GemmArguments&);
  // Null unless the accumulators can overflow. It recomputes the non-finite outputs, and clamps all outputs.
  void (*recompute_in_f32)(const GemmArguments&) = nullptr;

  [[nodiscard]] Index pad_to_vectors(Index count) const { return (count + lane_count - 1) & -lane_count; }
  // Returns WorkRange::estimated_cost: the bytes that could be moved in the time of these multiplications.
  [[nodiscard]] double estimate_cost(double product_count) const {
    return product_count * 16 / static_cast<double>(lane_count);
  }
};

// Returns the fastest configuration for `input_type` that the target supports, or else the one for F32.
const GemmConfig& select_gemm_config(DataType input_type, const Target& target);

// Stores floats as F32 or F16.
void convert_floats(const float* values, Index count, DataType type, std::byte* destination);

// A GemmConfig::pack_weights that stores the rows consecutively. It is defined for F32 and F16.
template <DataType kType>
void pack_weight_rows(const float* rows, Index row_stride_floats, Index row_count, Index column_count,
                      std::byte* packed);

// The kernel files define these.
template <Isa>
const GemmConfig& get_f32_gemm_config();
template <CpuFeature>
const GemmConfig& get_f16_gemm_config();

}  // namespace tarn

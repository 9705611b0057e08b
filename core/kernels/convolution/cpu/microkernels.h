#pragma once

// The interface between planning and the convolution microkernels other than the GEMM. Strides are in bytes.

#include "core/gemm/config.h"

namespace tarn::convolution {

// One output row of a depthwise convolution or of max pooling. The input pixels are padded to whole vectors.
struct DepthwiseArguments {
  // The input rows of the window. A row of padding is null.
  const std::byte* const* rows = nullptr;
  Index window_height = 0;
  Index pixel_stride = 0;
  Index input_width = 0;
  Index output_width = 0;
  // These four are along the row, in pixels.
  Index window_width = 0;
  Index stride = 0;
  Index dilation = 0;
  Index padding = 0;
  // {vector of channels, tap, channel of a group, lane}.
  const std::byte* weights = nullptr;
  const std::byte* bias = nullptr;
  OutputTile tile{};
};

using DepthwiseLoop = void (*)(const DepthwiseArguments&);

struct DepthwiseMicrokernels {
  // `size` is that of a square window with no dilation along the row, and 0 for any other window.
  DepthwiseLoop (*select_depthwise)(Index size, Index stride);
  DepthwiseLoop (*select_max_pooling)(Index size, Index stride);
  // For groups of `group_size` inputs and as many outputs. It returns null if a GEMM per group is faster.
  DepthwiseLoop (*select_narrow_groups)(Index group_size);
  // As in GemmConfig.
  void (*recompute_in_f32)(const DepthwiseArguments&, Index group_size) = nullptr;
};

// A Winograd transform along one axis, of several lines of pixels. Each pixel has `tile.column_count` channels.
struct TransformArguments {
  const std::byte* input = nullptr;
  Index input_stride = 0;
  Index input_line_stride = 0;
  Index line_count = 0;
  // In an input transform, the pixels outside [begin, end) are padding, and `input` addresses pixel `begin`.
  // An output transform stores the first `end` of the tile's `tile_size` pixels.
  Index begin = 0;
  Index end = 0;
  Index tile_size = 0;
  const std::byte* bias = nullptr;
  OutputTile tile{};
  Index output_line_stride = 0;
  Index residual_line_stride = 0;
};

using TransformLoop = void (*)(const TransformArguments&);

struct PixelNorms {
  float l1;
  float squared_l2;
};

// NormArguments::norms needs capacity for this many entries beyond `pixel_count`.
inline constexpr Index kMaxNormBatch = 8;

// The norms of each pixel over its channels. The scales are padded to whole vectors.
struct NormArguments {
  const std::byte* const* pixels;
  Index pixel_count;
  Index channel_count;
  // For the L1 norm and for the L2 norm.
  const std::byte* lower_scales;
  const std::byte* upper_scales;
  // This is added to each term of the L2 norm, so that its square does not underflow.
  float min_scaled_input;
  PixelNorms* norms;
};

struct WinogradMicrokernels {
  // These return null for a `point_count` of 1, which needs no transform.
  TransformLoop (*select_input_transform)(Index point_count);
  TransformLoop (*select_output_transform)(Index point_count);
  void (*measure_pixels)(const NormArguments&);
  float (*find_max_finite_magnitude)(const OutputTile&, Index row_count);
  // `sums` is aligned, and its rows are padded to whole vectors.
  void (*store_rows)(const std::byte* sums, const OutputTile&, Index row_count);
};

// The kernel files define these.
template <Isa>
const DepthwiseMicrokernels& get_f32_depthwise_microkernels();
template <CpuFeature>
const DepthwiseMicrokernels& get_f16_depthwise_microkernels();
template <Isa>
const WinogradMicrokernels& get_winograd_microkernels();

}  // namespace tarn::convolution

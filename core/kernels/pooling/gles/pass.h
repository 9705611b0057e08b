#pragma once

// On GLES a pooling is a sequence of passes, each of which reduces short windows with one shader.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/kernels/pooling/backend.h"

namespace tarn::pooling::gles {

// Every tensor has these axes, innermost first. The channels are kLane in NHWC and kPlane in NCHW.
enum AxisIndex : std::uint8_t { kLane, kX, kY, kZ, kPlane, kBatch };
inline constexpr std::size_t kAxisCount = 6;
template <typename T>
using PerAxis = std::array<T, kAxisCount>;

// This limit bounds every shader loop, and the length of a sequential sum.
inline constexpr std::int64_t kMaxTaps = 256;
// This many invocations keep every core of a Mali GPU busy.
inline constexpr std::int64_t kTargetInvocations = 4096;

// The location of a tensor's elements. The origin is in bytes.
struct TensorView {
  int slot = 0;
  DataType type = DataType::F32;
  std::int64_t origin = 0;
  // An axis of size 1 has stride 0.
  PerAxis<std::int64_t> byte_strides{};
  // Each row is padded to a multiple of this size, and the padding may be overwritten.
  std::int64_t row_alignment_bytes = 1;

  [[nodiscard]] std::int64_t element_bytes() const { return static_cast<std::int64_t>(element_size(type)); }
};

struct PassAxis {
  WindowAxis windows{};
  // Each window may be split into chunks, which then are the outputs.
  std::int64_t chunk_count = 1;
  std::int64_t chunk_taps = INT32_MAX;
  // If this axis's factor of the divisor varies, it is the number of valid taps of these windows.
  std::optional<WindowAxis> divisor_windows{};

  [[nodiscard]] std::int64_t outputs() const { return windows.output * chunk_count; }
  // Returns the maximum number of taps that an output reads.
  [[nodiscard]] std::int64_t taps() const;
  [[nodiscard]] bool is_pointwise() const { return windows.is_pointwise(); }
};

// Sum uses floats, which are exact for small quantized sums. WideSum uses 64-bit integers.
enum class Reduction : std::uint8_t { Max, Sum, WideSum };

struct Pass {
  PerAxis<PassAxis> axes{};
  Reduction reduction = Reduction::Max;
  TensorView src{};
  TensorView dst{};
  // These hold indices, or the high words of wide sums. aux_src has the strides of src.
  std::optional<TensorView> aux_src{};
  std::optional<TensorView> aux_dst{};
  // Only the types and quantizations of these are used.
  TensorInfo src_format{};
  TensorInfo dst_format{};
  bool squares_input = false;
  bool takes_root = false;
  std::int64_t divisor = 1;
  double rescale = 1;
  Clamp clamp{};
};

PerAxis<std::int64_t> get_axis_sizes(const TensorInfo& info);
// `has_padded_rows` says that the strides come from align_rows().
TensorView make_view(const Operand& operand, bool has_padded_rows = false);
inline PassAxis make_pointwise_axis(std::int64_t size) { return {.windows = {.input = size, .output = size}}; }

// Pads the rows of a dense description, which may have a border, so that each is aligned for vectors.
TensorInfo align_rows(const TensorInfo& info);

// Reserves the intermediate tensors in `plan`, but adds no step.
std::vector<Pass> plan_passes(const PoolingProblem& problem, Plan& plan);

// The shaders divide in floats, which is exact for integers below this limit.
inline constexpr std::int64_t kExactQuotientLimit = std::int64_t{1} << 21;

// A pass with its shader. The pass's axes may have been permuted to suit the shader.
struct Launch {
  ShaderVariant variant{};
  Pass pass{};
  // The number of outputs per invocation along each axis.
  PerAxis<std::int64_t> tile{1, 1, 1, 1, 1, 1};
  // The distance between an invocation's outputs along Y.
  std::int64_t y_spacing = 1;
  // The axis along which an invocation stores vectors, if it does.
  std::optional<AxisIndex> row{};
  // Whether an invocation computes as many elements as fill one word of the destination.
  bool packs_word = false;
};

// The shader has the first `bindings` of dst, src, aux_dst and aux_src.
GlesKernel make_kernel(const Launch& launch, std::size_t bindings, const GlesLimits& limits);

}  // namespace tarn::pooling::gles

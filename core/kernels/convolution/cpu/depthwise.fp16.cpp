#include "core/gemm/f16_arithmetic.h"
#include "core/kernels/convolution/cpu/depthwise_loops.h"

namespace tarn::convolution {
namespace {

// `group_size` is 1 or 4.
void recompute_in_f32(const DepthwiseArguments& row, Index group_size) {
  using A = F16Arithmetic;
  const Index tap_count = row.window_height * row.window_width;
  recompute_non_finite(row.tile, row.output_width, row.bias, [&](Index x, Index column) TARN_INLINED {
    WideSums sums;
    for (Index rotation = group_size - 1; rotation >= 0; --rotation) {
      sums = {vextq_f32(sums.low, sums.low, 1), vextq_f32(sums.high, sums.high, 1)};
      for (Index tap = 0; tap < tap_count; ++tap) {
        const std::byte* inputs = row.rows[tap / row.window_width];
        const Index input_x = (x * row.stride) + (tap % row.window_width * row.dilation) - row.padding;
        if (inputs == nullptr || input_x < 0 || input_x >= row.input_width) continue;
        const Index weight_index = (((column / kLaneCount<A> * tap_count) + tap) * group_size) + rotation;
        sums.add_product(load_vector<A>(inputs + (input_x * row.pixel_stride) + (column * kElementBytes<A>)),
                         load_vector<A>(row.weights + (weight_index * kBytes)));
      }
    }
    return sums;
  });
}

}  // namespace

template <>
const DepthwiseMicrokernels& get_f16_depthwise_microkernels<CpuFeature::Fp16>() {
  using A = F16Arithmetic;
  static constexpr DepthwiseMicrokernels kMicrokernels{select_depthwise<A>, select_max_pooling<A>,
                                                       select_narrow_groups<A>, recompute_in_f32};
  return kMicrokernels;
}

}  // namespace tarn::convolution

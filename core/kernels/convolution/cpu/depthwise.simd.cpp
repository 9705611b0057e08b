#include "core/gemm/f32_arithmetic.h"
#include "core/kernels/convolution/cpu/depthwise_loops.h"

namespace tarn::convolution {

template <>
const DepthwiseMicrokernels& get_f32_depthwise_microkernels<simd::kIsa>() {
  using A = F32Arithmetic;
  static constexpr DepthwiseMicrokernels kMicrokernels{select_depthwise<A>, select_max_pooling<A>,
                                                       select_narrow_groups<A>};
  return kMicrokernels;
}

}  // namespace tarn::convolution

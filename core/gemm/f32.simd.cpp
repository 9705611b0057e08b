#include "core/gemm/f32_arithmetic.h"
#include "core/gemm/microkernel.h"

namespace tarn {

template <>
const GemmConfig& get_f32_gemm_config<simd::kIsa>() {
  static constexpr GemmConfig kConfig = make_float_config<F32Arithmetic>();
  return kConfig;
}

}  // namespace tarn

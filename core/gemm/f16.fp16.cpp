#include "core/gemm/f16_arithmetic.h"
#include "core/gemm/microkernel.h"

namespace tarn {
namespace {

void recompute_in_f32(const GemmArguments& arguments) {
  using A = F16Arithmetic;
  const Index weight_row_bytes = ceil_div(arguments.tile.column_count, kLaneCount<A>) * kBytes;
  recompute_non_finite(arguments.tile, arguments.row_count, arguments.bias, [&](Index row, Index column) TARN_INLINED {
    WideSums sums;
    const std::byte* weights = arguments.weights + (column * kElementBytes<A>);
    for (Index entry = 0; entry < arguments.block_count + arguments.remainder_count; ++entry) {
      const std::byte* inputs = arguments.input + arguments.row_offsets[row] + arguments.k_offsets[entry];
      const Index input_count = entry < arguments.block_count ? kKr : 1;
      for (Index i = 0; i < input_count; ++i, weights += weight_row_bytes) {
        sums.add_product(A::broadcast(inputs + (i * kElementBytes<A>)), load_vector<A>(weights));
      }
    }
    return sums;
  });
}

}  // namespace

template <>
const GemmConfig& get_f16_gemm_config<CpuFeature::Fp16>() {
  static constexpr GemmConfig kConfig = make_float_config<F16Arithmetic>(recompute_in_f32);
  return kConfig;
}

}  // namespace tarn

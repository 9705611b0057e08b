#include "core/kernels/pooling/cpu/double_policy.h"
#include "core/kernels/pooling/cpu/instantiate.h"
#include "core/kernels/pooling/cpu/sum_policies.h"

namespace tarn::pooling {
namespace {

template <typename Element>
constexpr Microkernels kInt16Microkernels =
    add_fixed_windows<Int16Sum<Element>>(make_small_window_kernels<Int16Sum<Element>>());

constexpr Microkernels kDoubleMicrokernels = [] {
  Microkernels kernels{};
  kernels.lanes = DoubleSum::kLanes;
  kernels.vector_bytes = simd::kBytes;
  kernels.reduce.input_to_output = reduce<DoubleSum, true, true>;
  return add_separable_passes<DoubleSum>(kernels);
}();

}  // namespace

template <>
const Microkernels& get_sum_microkernels<simd::kIsa>(Arithmetic arithmetic, DataType type) {
  if (arithmetic == Arithmetic::DoubleSum) return kDoubleMicrokernels;
  return dispatch_element_type(type, [arithmetic]<typename Element>() -> const Microkernels& {
    if (arithmetic == Arithmetic::SumOfSquares) return kGenericMicrokernels<FloatSum<Element, true>>;
    if constexpr (sizeof(Element) == 1) {
      if (arithmetic == Arithmetic::Int16Sum) return kInt16Microkernels<Element>;
      return kTunedMicrokernels<IntegerSum<Element>, ByteSum<Element>>;
    } else if constexpr (std::is_integral_v<Element>) {
      return kGenericMicrokernels<IntegerSum<Element>>;
    } else {
      return kTunedMicrokernels<FloatSum<Element, false>>;
    }
  });
}

}  // namespace tarn::pooling

#include "core/kernels/pooling/cpu/instantiate.h"
#include "core/kernels/pooling/cpu/max_policies.h"

namespace tarn::pooling {

template <>
const Microkernels& get_max_microkernels<simd::kIsa>(Arithmetic arithmetic, DataType type) {
  return dispatch_element_type(type, [arithmetic]<typename Element>() -> const Microkernels& {
    if (arithmetic == Arithmetic::MaxWithIndices) {
      if constexpr (std::is_same_v<Element, float>) {
        return kIndexedMicrokernels<MaxWithIndices<Element>>;
      } else {
        return kGenericMicrokernels<MaxWithIndices<Element>>;
      }
    }
    if constexpr (std::is_same_v<Element, Half>) {
      return kTunedMicrokernels<HalfMax>;
    } else {
      return kTunedMicrokernels<Max<Element>>;
    }
  });
}

}  // namespace tarn::pooling

#include "core/gemm/config.h"

#include <algorithm>
#include <array>

#include "core/plan.h"
#include "tarn/half.h"

namespace tarn {
namespace {

struct GemmConfigEntry {
  DataType input_type;
  CpuFeatures required_features;
  const GemmConfig* (*get_config)(Isa isa);
};

// The first row that has the input type and that the target supports is selected.
constexpr std::array kGemmConfigs{
#if defined(__aarch64__)
    GemmConfigEntry{DataType::F16, {CpuFeature::Fp16}, [](Isa) { return &get_f16_gemm_config<CpuFeature::Fp16>(); }},
#endif
    GemmConfigEntry{DataType::F32,
                    {},
                    [](Isa isa) { return dispatch_isa(isa, []<Isa kIsa> { return &get_f32_gemm_config<kIsa>(); }); }},
};

}  // namespace

const GemmConfig& select_gemm_config(DataType input_type, const Target& target) {
  for (const GemmConfigEntry& entry : kGemmConfigs) {
    if (entry.input_type == input_type && target.features.contains_all(entry.required_features)) {
      return *entry.get_config(target.isa);
    }
  }
  return *kGemmConfigs.back().get_config(target.isa);
}

void convert_floats(const float* values, Index count, DataType type, std::byte* destination) {
  if (type == DataType::F32) {
    std::copy_n(values, count, reinterpret_cast<float*>(destination));
  } else {
    std::transform(values, values + count, reinterpret_cast<Half*>(destination),
                   [](float value) { return Half(value); });
  }
}

template <DataType kType>
void pack_weight_rows(const float* rows, Index row_stride_floats, Index row_count, Index column_count,
                      std::byte* packed) {
  const Index row_bytes = (kType == DataType::F32 ? kGemmF32 : kGemmF16).get_bytes(column_count);
  for (Index row = 0; row < row_count; ++row) {
    convert_floats(rows + (row * row_stride_floats), column_count, kType, packed + (row * row_bytes));
  }
}

template void pack_weight_rows<DataType::F32>(const float*, Index, Index, Index, std::byte*);
template void pack_weight_rows<DataType::F16>(const float*, Index, Index, Index, std::byte*);

}  // namespace tarn

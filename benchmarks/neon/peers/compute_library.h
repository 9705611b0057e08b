#pragma once

#include <arm_compute/runtime/Tensor.h>

#include "benchmarks/common/variant.h"

namespace tarn::bench {

namespace acl = arm_compute;

inline acl::TensorInfo describe(const TensorInfo& info) {
  acl::TensorShape shape;
  for (std::size_t axis = 0; axis < info.shape.size(); ++axis)
    shape.set(axis, info.shape[info.shape.size() - 1 - axis], false);
  acl::TensorInfo result(shape, 1, info.type == DataType::F32 ? acl::DataType::F32 : acl::DataType::QASYMM8);
  if (info.type == DataType::QU8) result.set_quantization_info({info.quantization.scale, info.quantization.zero_point});
  result.set_data_layout(info.layout == Layout::NCHW ? acl::DataLayout::NCHW : acl::DataLayout::NHWC);
  return result;
}

template <typename Function>
struct Configured {
  Configured(const TensorInfo& from, const TensorInfo& to) {
    input.allocator()->init(describe(from));
    output.allocator()->init(describe(to));
  }

  // Version 20.08 may pad its tensors, and then cannot use the caller's memory.
  bool import(const std::byte* from, std::byte* to) {
    return !input.info()->has_padding() && !output.info()->has_padding() &&
           input.allocator()->import_memory(const_cast<std::byte*>(from)) && output.allocator()->import_memory(to);
  }

  acl::Tensor input;
  acl::Tensor output;
  Function function;
};

// Arm Compute Library, 20.08 or 24.11.
Peer compute_library(const std::string& version);
Transposer compute_library_transposer();

}  // namespace tarn::bench

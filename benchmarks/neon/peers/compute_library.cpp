#include "benchmarks/neon/peers/compute_library.h"

#include <arm_compute/runtime/NEON/functions/NEPoolingLayer.h>
#include <arm_compute/runtime/NEON/functions/NETranspose.h>
#include <arm_compute/runtime/Scheduler.h>

#include <cstring>

namespace tarn::bench {
namespace {

// Calls `visit(row, offset, bytes)` for each row of a padded tensor of one image, with its offset in a dense one.
template <typename Visit>
void for_each_row(const acl::Tensor& tensor, const Visit& visit) {
  const acl::ITensorInfo& info = *tensor.info();
  const std::size_t bytes = info.dimension(0) * info.element_size();
  for (std::size_t row = 0; row < info.dimension(1) * info.dimension(2); ++row) {
    visit(tensor.ptr_to_element({0, row % info.dimension(1), row / info.dimension(1)}), row * bytes, bytes);
  }
}

std::vector<Variant> make_variants(const Case& test_case, const Addresses& addresses) {
  if (test_case.batch() != 1) return {};
  const PoolingInfo info = *get_explicit_pooling(test_case);
  const auto layer = std::make_shared<Configured<acl::NEPoolingLayer>>(test_case.input, test_case.output());
  const acl::PoolingType type = info.type == PoolingType::Max ? acl::PoolingType::MAX : acl::PoolingType::AVG;
  const acl::PadStrideInfo steps(info.stride[1], info.stride[0], info.padding.begin[1], info.padding.begin[0]);
  const acl::PoolingLayerInfo pooling(type, acl::Size2D(info.size[1], info.size[0]), layer->input.info()->data_layout(),
                                      steps, info.exclude_padding);
  if (!acl::NEPoolingLayer::validate(layer->input.info(), layer->output.info(), pooling)) return {};
  layer->function.configure(&layer->input, &layer->output, pooling);
  const Run run = [layer] { layer->function.run(); };
  if (layer->import(addresses.input, addresses.output)) return {{"pooling", run}};

  layer->input.allocator()->allocate();
  layer->output.allocator()->allocate();
  for_each_row(layer->input, [&](void* row, std::size_t offset, std::size_t bytes) {
    std::memcpy(row, addresses.input + offset, bytes);
  });
  return {{"in its padded tensors", run, [layer, addresses] {
             for_each_row(layer->output, [&](const void* row, std::size_t offset, std::size_t bytes) {
               std::memcpy(addresses.output + offset, row, bytes);
             });
           }}};
}

Run transpose(const Transposition& matrices) {
  const auto layer =
      std::make_shared<Configured<acl::NETranspose>>(TensorInfo{{matrices.rows, matrices.columns}, matrices.type},
                                                     TensorInfo{{matrices.columns, matrices.rows}, matrices.type});
  layer->function.configure(&layer->input, &layer->output);
  if (!layer->import(matrices.input, matrices.output)) return {};
  return [layer] { layer->function.run(); };
}

}  // namespace

Peer compute_library(const std::string& version) {
  acl::Scheduler::set(acl::Scheduler::Type::ST);
  return {"ACL " + version, make_variants};
}

Transposer compute_library_transposer() { return {"ACL transposes", transpose}; }

}  // namespace tarn::bench

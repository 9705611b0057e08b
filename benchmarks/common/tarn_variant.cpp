#include <algorithm>

#include "benchmarks/common/status.h"
#include "benchmarks/common/variant.h"
#include "core/error.h"

namespace tarn::bench {
namespace {

std::shared_ptr<Function> configure_layer(const Context& context, const Case& test_case, const Addresses& addresses) {
  const Tensor input = import_tensor(context, test_case.input, addresses.input);
  const Tensor output = import_tensor(context, test_case.output(), addresses.output);
  const Tensor indices =
      test_case.task == Task::Pool ? Tensor() : import_tensor(context, test_case.indices(), addresses.indices);
  if (test_case.task == Task::Unpool) {
    const auto layer = std::make_shared<MaxUnpoolingLayer>();
    throw_if_failed(layer->configure(input, indices, output, test_case.unpooling()));
    return layer;
  }
  const auto layer = std::make_shared<PoolingLayer>();
  throw_if_failed(test_case.task == Task::Pool ? layer->configure(input, output, test_case.pooling)
                                               : layer->configure(input, output, indices, test_case.pooling));
  return layer;
}

}  // namespace

Variant make_tarn_variant(const Context& context, const Case& test_case, const Addresses& addresses) {
  return make_tarn_variant(configure_layer(context, test_case, addresses));
}

Variant make_tarn_variant(const std::shared_ptr<Function>& function) {
  std::string kernels = function->describe();
  std::ranges::replace(kernels, '\n', '+');
  return {kernels, [function] { throw_if_failed(function->run()); }};
}

}  // namespace tarn::bench

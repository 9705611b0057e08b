#include "benchmarks/common/status.h"
#include "benchmarks/neon/implementations.h"
#include "core/error.h"

namespace tarn::bench {

void add_implementations(std::vector<Peer>& implementations, Conversions& /*conversions*/) {
  const auto variants = [context = value_or_throw(Context::create({.threads = 1}))](const Case& test_case,
                                                                                    const Addresses& addresses) {
    return std::vector{make_tarn_variant(context, test_case, addresses)};
  };
  implementations.push_back({"Tarn", variants, false});
}

std::vector<Variant> make_convolution_variants(const Convolution& layer, const Addresses& addresses) {
  const Context context = value_or_throw(Context::create({.threads = 1}));
  const auto make_variant = [&](const auto& function) {
    throw_if_failed(function->configure(import_tensor(context, layer.input, addresses.input), layer.weights, layer.bias,
                                        import_tensor(context, layer.output, addresses.output), layer.info));
    return make_tarn_variant(function);
  };
  return {layer.depthwise ? make_variant(std::make_shared<DepthwiseConvolutionLayer>())
                          : make_variant(std::make_shared<ConvolutionLayer>())};
}

}  // namespace tarn::bench

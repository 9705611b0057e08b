// Debian 12's Arm Compute Library, which is faster in NCHW than later ones.

#include "benchmarks/neon/implementations.h"
#include "benchmarks/neon/peers/compute_library.h"

namespace tarn::bench {

void add_implementations(std::vector<Peer>& implementations, Conversions& conversions) {
  implementations = {compute_library("20.08")};
  conversions.transposers = {compute_library_transposer()};
}

// Only its pooling is counted.
std::vector<Variant> make_convolution_variants(const Convolution& /*layer*/, const Addresses& /*addresses*/) {
  return {};
}

}  // namespace tarn::bench

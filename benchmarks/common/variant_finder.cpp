#include <cstdlib>
#include <new>

#include "benchmarks/common/variant.h"
#include "core/arithmetic.h"
#include "core/tensor_layout.h"

namespace tarn::bench {
namespace {

Variant wrap_variant(const Run& before, const Variant& variant, const Run& after, const std::string& suffix) {
  return {variant.name + ", " + suffix, [=] {
            before();
            variant.run();
            after();
          }};
}

std::int64_t count_plane_pixels(const TensorInfo& info) {
  return static_cast<std::int64_t>(spatial_shape(info).elements());
}

Case channels_last(const Case& test_case, std::int64_t batch, std::int64_t channels) {
  Case changed = test_case;
  changed.input = make_tensor(batch, channels, spatial_shape(test_case.input), test_case.input.type, Layout::NHWC);
  changed.input.quantization = test_case.input.quantization;
  return changed;
}

}  // namespace

Block allocate_block(std::size_t bytes) {
  constexpr std::size_t kPage = 4096;
  void* memory = std::aligned_alloc(kPage, round_up(bytes, kPage) + kPage);
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(memory), &std::free};
}

std::vector<Variant> VariantFinder::find_variants(const Peer& peer, const Case& test_case, const Addresses& addresses,
                                                  int depth) {
  std::vector<Variant> found = peer.get_native_variants(test_case, addresses);
  if (!peer.may_convert || test_case.task == Task::Unpool) return found;
  const auto add = [&](const std::vector<Variant>& more) { found.insert(found.end(), more.begin(), more.end()); };
  if (test_case.input.layout == Layout::NCHW) add(find_nhwc_variants(peer, test_case, addresses, depth));
  if (test_case.input.type == DataType::F16 && conversions_.widen_halves != nullptr)
    add(find_f32_variants(peer, test_case, addresses, depth));
  return found;
}

std::vector<Variant> VariantFinder::find_nhwc_variants(const Peer& peer, const Case& test_case,
                                                       const Addresses& addresses, int depth) {
  std::vector<Variant> found;
  // Each plane is already an image of one channel. That is faster only if the channels would not fill a vector either.
  if (test_case.channels() < 8) {
    for (const Variant& variant :
         peer.get_native_variants(channels_last(test_case, test_case.batch() * test_case.channels(), 1), addresses)) {
      found.push_back({variant.name + ", plane by plane", variant.run});
    }
  }
  if (test_case.channels() == 1) return found;

  const Case transposed = channels_last(test_case, test_case.batch(), test_case.channels());
  const std::int64_t outputs = count_plane_pixels(test_case.output());
  std::byte* input = temporary(2 * depth, transposed.input);
  std::byte* output = outputs == 1 ? addresses.output : temporary((2 * depth) + 1, transposed.output());
  const std::vector<Variant> inner = find_variants(peer, transposed, {input, output}, depth + 1);
  if (inner.empty()) return found;
  for (const auto& [name, prepare] : conversions_.transposers) {
    const Run before = prepare({test_case.batch(), test_case.channels(), count_plane_pixels(test_case.input),
                                test_case.input.type, addresses.input, input});
    const Run after = outputs == 1 ? Run([] {})
                                   : prepare({test_case.batch(), outputs, test_case.channels(), test_case.input.type,
                                              output, addresses.output});
    if (!before || !after) continue;
    for (const Variant& variant : inner) found.push_back(wrap_variant(before, variant, after, name));
  }
  return found;
}

std::vector<Variant> VariantFinder::find_f32_variants(const Peer& peer, const Case& test_case,
                                                      const Addresses& addresses, int depth) {
  Case wide = test_case;
  wide.input.type = DataType::F32;
  std::byte* input = temporary(2 * depth, wide.input);
  std::byte* output = temporary((2 * depth) + 1, wide.output());
  const Run before = std::bind_front(conversions_.widen_halves, addresses.input, input, wide.input.shape.elements());
  const Run after =
      std::bind_front(conversions_.narrow_floats, output, addresses.output, wide.output().shape.elements());
  std::vector<Variant> found = find_variants(peer, wide, {input, output}, depth + 1);
  for (Variant& variant : found) variant = wrap_variant(before, variant, after, "as F32");
  return found;
}

std::byte* VariantFinder::temporary(int number, const TensorInfo& info) {
  Block& block = temporaries_[{number, info.bytes()}];
  if (!block) block = allocate_block(info.bytes());
  return block.get();
}

}  // namespace tarn::bench

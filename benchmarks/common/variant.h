#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "benchmarks/common/case.h"
#include "benchmarks/common/status.h"
#include "core/error.h"

namespace tarn::bench {

// The addresses of a case's tensors. Each is followed by padding, since some peers read past the end.
struct Addresses {
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  std::byte* indices = nullptr;
};

using Run = std::function<void()>;

// One way in which an implementation computes a case, ready to run.
struct Variant {
  std::string name{};
  Run run{};
  // For a peer that needs its own tensors, this copies the output back. It is not timed.
  Run fetch{};
};

// The variant is named after the kernels that Tarn selected. Throws if Tarn rejects the case.
Variant make_tarn_variant(const Context& context, const Case& test_case, const Addresses& addresses);
Variant make_tarn_variant(const std::shared_ptr<Function>& function);

template <typename Byte>
Tensor import_tensor(const Context& context, const TensorInfo& info, Byte* memory) {
  Tensor tensor(context, info);
  throw_if_failed(tensor.import_memory(std::span(memory, info.bytes())));
  return tensor;
}

struct Peer {
  // The name includes the version.
  std::string name{};
  // Returns the variants that need no conversion of layout or type.
  std::function<std::vector<Variant>(const Case&, const Addresses&)> get_native_variants{};
  // Whether to try other layouts and types too.
  bool may_convert = true;
};

// `count` matrices of `rows` by `columns` elements.
struct Transposition {
  std::int64_t count = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  DataType type = DataType::F32;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
};

struct Transposer {
  std::string name{};
  // Returns an empty Run if the transposition is unsupported.
  std::function<Run(const Transposition&)> prepare{};
};

// The conversions with which a peer may reach a layout or type that it supports. Their time is included.
struct Conversions {
  std::vector<Transposer> transposers{};
  void (*widen_halves)(const std::byte* input, std::byte* output, std::size_t count) = nullptr;
  void (*narrow_floats)(const std::byte* input, std::byte* output, std::size_t count) = nullptr;
};

// A page-aligned allocation, followed by padding.
using Block = std::shared_ptr<std::byte>;
Block allocate_block(std::size_t bytes);

// Lists variants, and owns the intermediate tensors, which they share.
class VariantFinder {
 public:
  explicit VariantFinder(Conversions conversions) : conversions_(std::move(conversions)) {}

  std::vector<Variant> find_variants(const Peer& peer, const Case& test_case, const Addresses& addresses,
                                     int depth = 0);

 private:
  std::vector<Variant> find_nhwc_variants(const Peer& peer, const Case& test_case, const Addresses& addresses,
                                          int depth);
  std::vector<Variant> find_f32_variants(const Peer& peer, const Case& test_case, const Addresses& addresses,
                                         int depth);
  std::byte* temporary(int number, const TensorInfo& info);

  Conversions conversions_;
  std::map<std::pair<int, std::size_t>, Block> temporaries_;
};

}  // namespace tarn::bench

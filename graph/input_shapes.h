#pragma once

#include <map>
#include <string_view>

#include "tarn/network.h"

namespace tarn::graph {

// Resolves the dynamic dimensions of a model's inputs from the options. Failures are thrown.
class InputShapes {
 public:
  InputShapes(const Model& model, const NetworkOptions& options);

  // Throws NotReady if a dimension is unresolved.
  [[nodiscard]] Dims resolve_shape(const ModelInput& input) const;
  // Returns null if the options have no entry for the input.
  [[nodiscard]] const GivenInput* find_option(const ModelInput& input) const;

 private:
  void bind_dimensions(const ModelInput& input, const Dims& shape);
  void set_size(std::string_view axis, std::int64_t size);

  std::map<std::string_view, const GivenInput*> options_;
  std::map<std::string_view, std::int64_t> sizes_;
};

}  // namespace tarn::graph

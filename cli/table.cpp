#include "cli/table.h"

#include <algorithm>
#include <format>
#include <iostream>

#include "tarn/text.h"

namespace tarn::cli {
namespace {

std::string format_shapes(std::span<const TensorInfo> tensors) {
  std::string text;
  for (const TensorInfo& info : tensors) {
    text += std::format("{}{} {}", text.empty() ? "" : ", ", to_string(info.shape), to_string(info.type));
  }
  return text;
}

}  // namespace

void print_table(const std::vector<Row>& rows) {
  // One long name must not widen every row.
  constexpr std::size_t kMaxColumnWidth = 48;
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::clamp(escape_text(row[i]).size(), widths[i], kMaxColumnWidth);
  }
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      std::cout << std::format("{:<{}}  ", escape_text(row[i]), widths[i]);
    std::cout << escape_text(row.back()) << '\n';
  }
}

Row make_layer_row(const LayerSummary& layer) {
  std::string kernels;
  for (const char character : layer.kernels) kernels += character == '\n' ? "; " : std::string(1, character);
  return {layer.name, layer.operation, format_shapes(layer.inputs), format_shapes(layer.outputs), kernels};
}

Row make_layer_headings() { return {"Layer", "Operation", "In", "Out", "Kernels"}; }

}  // namespace tarn::cli

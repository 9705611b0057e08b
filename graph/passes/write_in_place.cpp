#include <algorithm>
#include <utility>

#include "core/tensor_layout.h"
#include "core/views.h"
#include "graph/passes/passes.h"

namespace tarn::graph {
namespace {

// The position of a dense buffer within a larger one, as evenly spaced rows. The unit is elements.
struct RowMapping {
  std::int64_t offset;
  std::int64_t row_length;
  std::int64_t row_stride;
};

std::optional<RowMapping> find_row_mapping(const TensorInfo& destination) {
  const Dims strides = get_strides(destination);
  std::int64_t row_length = 1;
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    if (strides[axis] != row_length && destination.shape[axis] != 1) break;
    row_length *= destination.shape[axis];
  }
  const std::int64_t row_count = count_elements(destination.shape) / row_length;
  const std::optional<TensorInfo> matrix = try_reshape(destination, {row_count, row_length});
  if (!matrix) return std::nullopt;
  return RowMapping{destination.offset, row_length, row_count == 1 ? row_length : matrix->strides[0]};
}

// Translates a view of the dense buffer. It fails unless each axis stays within a row or steps over whole rows.
std::optional<TensorInfo> try_relocate(const TensorInfo& info, const RowMapping& mapping) {
  TensorInfo view = make_view(info);
  std::int64_t last_column = view.offset % mapping.row_length;
  view.offset = mapping.offset + (view.offset / mapping.row_length * mapping.row_stride) + last_column;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    std::int64_t& stride = view.strides[axis];
    if (stride % mapping.row_length == 0 && view.shape[axis] > 1) {
      stride = stride / mapping.row_length * mapping.row_stride;
    } else {
      last_column += (view.shape[axis] - 1) * stride;
    }
  }
  return last_column < mapping.row_length ? std::optional(view) : std::nullopt;
}

}  // namespace

void write_in_place(Graph& graph, std::int64_t alignment) {
  // This lists the node operands in each base that may be relocated.
  std::vector<std::vector<ValueId*>> operands_by_base(graph.values.size());
  for (GraphNode& node : graph.nodes) {
    for (std::vector<ValueId>* operands : {&node.inputs, &node.outputs}) {
      for (ValueId& value : *operands) {
        // IndexNumbering takes only dense tensors.
        if (graph.is_constant(value) || graph.info(value).type == DataType::S32) continue;
        operands_by_base[graph.base(value)].push_back(&value);
      }
    }
  }
  for (const std::vector<GraphPort>* ports : {&graph.inputs, &graph.outputs}) {
    for (const GraphPort& port : *ports) operands_by_base[graph.base(port.value)].clear();
  }
  // The order is reversed, so that a concatenation is relocated before its inputs move into it.
  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    GraphNode& copy = graph.nodes[index];
    if (copy.get_if<op::Copy>() == nullptr) continue;
    const ValueId destination = copy.outputs[0];
    operands_by_base[graph.base(destination)].clear();
    const std::optional<RowMapping> mapping = find_row_mapping(graph.info(destination));
    if (!mapping || !graph.is_dense(copy.inputs[0])) continue;
    const auto is_aligned = [&](std::int64_t element_count) { return element_count % alignment == 0; };
    if (!is_aligned(mapping->offset) || !is_aligned(mapping->row_length) || !is_aligned(mapping->row_stride)) continue;

    // Each base is tried only once, which keeps the pass linear.
    const std::vector<ValueId*> operands = std::exchange(operands_by_base[graph.base(copy.inputs[0])], {});
    const auto can_relocate = [&](const ValueId* value) {
      return try_relocate(graph.info(*value), *mapping).has_value();
    };
    if (operands.empty() || !std::ranges::all_of(operands, can_relocate)) continue;
    for (ValueId* value : operands)
      *value = graph.add_view(destination, try_relocate(graph.info(*value), *mapping).value());
    copy.is_removed = true;
  }
  graph.erase_removed_nodes();
}

}  // namespace tarn::graph

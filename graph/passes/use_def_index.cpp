#include "graph/passes/use_def_index.h"

#include <utility>

namespace tarn::graph {

UseDefIndex::UseDefIndex(Graph& graph) : graph_(graph), entries_(graph.values.size()) {
  for (GraphNode& node : graph.nodes) {
    for (const ValueId input : node.inputs) entries_[graph.base(input)].consumers.push_back(&node);
    for (const ValueId output : node.outputs) entries_[graph.base(output)].producers.push_back(&node);
  }
  for (const GraphPort& output : graph.outputs) entries_[graph.base(output.value)].consumers.push_back(nullptr);
}

std::span<GraphNode* const> UseDefIndex::get_producers(ValueId value) const {
  // A constant may be newer than the index.
  return graph_.is_constant(value) ? std::span<GraphNode* const>() : entries_[graph_.base(value)].producers;
}

GraphNode* UseDefIndex::find_producer(ValueId value) const {
  const std::span<GraphNode* const> producers = get_producers(value);
  if (producers.size() != 1) return nullptr;
  GraphNode* producer = producers.front();
  const bool writes_base = producer->outputs.size() == 1 && graph_.is_dense(producer->outputs[0]);
  return writes_base && !producer->is_removed ? producer : nullptr;
}

bool UseDefIndex::is_only_use(ValueId value) const {
  return !graph_.is_constant(value) && entries_[graph_.base(value)].consumers.size() == 1 && graph_.covers_base(value);
}

GraphNode* UseDefIndex::find_exclusive_producer(ValueId value) const {
  return is_only_use(value) ? find_producer(value) : nullptr;
}

void UseDefIndex::fuse_into_producer(GraphNode& producer, GraphNode& consumer) {
  const TensorInfo result = graph_.info(consumer.outputs[0]);
  const TensorInfo replaced = graph_.info(producer.outputs[0]);
  producer.outputs[0] =
      graph_.add_view(consumer.outputs[0], {replaced.shape, result.type, replaced.layout, result.quantization});
  entries_[graph_.base(producer.outputs[0])].producers = {&producer};
  consumer.is_removed = true;
}

void UseDefIndex::move_node(GraphNode& node, GraphNode& removed) {
  std::swap(node, removed);
  entries_[graph_.base(removed.outputs[0])].producers = {&removed};
}

}  // namespace tarn::graph

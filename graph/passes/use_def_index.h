#pragma once

#include <vector>

#include "graph/graph.h"

namespace tarn::graph {

// The producers and consumers of each base, for a pass that merges nodes. The pass may add values, but no nodes.
class UseDefIndex {
 public:
  explicit UseDefIndex(Graph& graph);

  // Returns the nodes that write any part of the value's base.
  [[nodiscard]] std::span<GraphNode* const> get_producers(ValueId value) const;
  // Returns the node whose only output is the value's whole base, or null.
  [[nodiscard]] GraphNode* find_producer(ValueId value) const;
  // Whether this use is the only one of the value's base, and reads all of it.
  [[nodiscard]] bool is_only_use(ValueId value) const;
  // Returns find_producer(value) if this is its only use, or null.
  [[nodiscard]] GraphNode* find_exclusive_producer(ValueId value) const;

  // `consumer` maps the producer's dense output element by element. This makes `producer` write the consumer's output,
  // and removes `consumer`.
  void fuse_into_producer(GraphNode& producer, GraphNode& consumer);
  // Moves a node to the position of a later, removed one.
  void move_node(GraphNode& node, GraphNode& removed);

 private:
  struct Entry {
    std::vector<GraphNode*> producers;
    // A graph output is a null consumer.
    std::vector<GraphNode*> consumers;
  };

  Graph& graph_;
  // This is indexed by base.
  std::vector<Entry> entries_;
};

}  // namespace tarn::graph

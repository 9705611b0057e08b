#pragma once

// A matcher for trees of nodes. For example, this finds `x * activation(x)` with its operands in either order:
//
//   ValueId x;
//   GraphNode* gate;
//   match_op<op::Arithmetic>({match_value(x), match_op<op::Activate>({match_value(x)}).bind(gate)}).in_any_order()

#include <functional>
#include <vector>

#include "graph/passes/use_def_index.h"

namespace tarn::graph {

struct Pattern {
  // This is empty for a pattern that matches any value. A node below the root must have no other consumer.
  std::function<bool(GraphNode&)> accepts_node{};
  // These match the node's leading inputs.
  std::vector<Pattern> inputs{};
  ValueId* bound_value = nullptr;
  GraphNode** bound_node = nullptr;
  bool is_commutative = false;
  // By default, a consumer must read the node's output as a dense tensor.
  bool allows_permutation = false;

  [[nodiscard]] Pattern bind(this Pattern self, GraphNode*& node) {
    self.bound_node = &node;
    return self;
  }
  // Also tries the first two inputs swapped.
  [[nodiscard]] Pattern in_any_order(this Pattern self) {
    self.is_commutative = true;
    return self;
  }
  [[nodiscard]] Pattern in_any_memory_order(this Pattern self) {
    self.allows_permutation = true;
    return self;
  }
};

// Matches any value, and stores it. If a pattern has the same variable twice, both must be the same elements.
inline Pattern match_value(ValueId& value) { return {.bound_value = &value}; }

inline Pattern match_node(std::function<bool(GraphNode&)> predicate, std::vector<Pattern> inputs = {}) {
  return {std::move(predicate), std::move(inputs)};
}

template <typename Op>
Pattern match_op(std::vector<Pattern> inputs = {}) {
  return match_node([](const GraphNode& node) { return node.get_if<Op>() != nullptr; }, std::move(inputs));
}

Pattern match_arithmetic(ArithmeticType type, Pattern left, Pattern right);

// Calls `rewrite` with the root of each match, in execution order, and then erases the removed nodes. If `rewrite`
// returns false, the other operand orders of that root are tried.
void rewrite_matches(Graph& graph, const Pattern& pattern,
                     const std::function<bool(GraphNode&, UseDefIndex&)>& rewrite);

}  // namespace tarn::graph

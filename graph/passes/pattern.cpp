#include "graph/passes/pattern.h"

#include <algorithm>

#include "core/views.h"

namespace tarn::graph {
namespace {

// A backtracking search. Each function calls `next` once its own part has matched, and returns whether all succeeded.
class Matcher {
 public:
  using Continuation = std::function<bool()>;

  Matcher(const Graph& graph, const UseDefIndex& index) : graph_(graph), index_(index) {}

  bool try_node(const Pattern& pattern, GraphNode& node, const Continuation& next) {
    if (node.is_removed || node.inputs.size() < pattern.inputs.size() || !pattern.accepts_node(node)) return false;
    if (pattern.bound_node != nullptr) *pattern.bound_node = &node;
    std::vector<ValueId> inputs = node.inputs;
    if (try_inputs(pattern.inputs, inputs, next)) return true;
    if (!pattern.is_commutative) return false;
    std::swap(inputs[0], inputs[1]);
    return try_inputs(pattern.inputs, inputs, next);
  }

 private:
  bool try_inputs(std::span<const Pattern> patterns, std::span<const ValueId> values, const Continuation& next) {
    if (patterns.empty()) return next();
    return try_value(patterns[0], values[0], [&] { return try_inputs(patterns.subspan(1), values.subspan(1), next); });
  }

  bool try_value(const Pattern& pattern, ValueId value, const Continuation& next) {
    if (pattern.accepts_node) {
      GraphNode* producer = index_.find_exclusive_producer(value);
      if (producer == nullptr || !(pattern.allows_permutation || graph_.is_dense(value))) return false;
      return try_node(pattern, *producer, next);
    }
    ValueId& variable = *pattern.bound_value;
    if (std::ranges::contains(bound_variables_, &variable)) {
      const bool is_same =
          graph_.base(variable) == graph_.base(value) && has_same_elements(graph_.info(variable), graph_.info(value));
      return is_same && next();
    }
    variable = value;
    bound_variables_.push_back(&variable);
    const bool is_match = next();
    bound_variables_.pop_back();
    return is_match;
  }

  const Graph& graph_;
  const UseDefIndex& index_;
  std::vector<const ValueId*> bound_variables_;
};

}  // namespace

Pattern match_arithmetic(ArithmeticType type, Pattern left, Pattern right) {
  const auto has_type = [type](const GraphNode& node) {
    const auto* arithmetic = node.get_if<op::Arithmetic>();
    return arithmetic != nullptr && arithmetic->info.type == type;
  };
  Pattern pattern = match_node(has_type, {std::move(left), std::move(right)});
  pattern.is_commutative = type == ArithmeticType::Add || type == ArithmeticType::Multiply;
  return pattern;
}

void rewrite_matches(Graph& graph, const Pattern& pattern,
                     const std::function<bool(GraphNode&, UseDefIndex&)>& rewrite) {
  UseDefIndex index(graph);
  Matcher matcher(graph, index);
  for (GraphNode& root : graph.nodes) matcher.try_node(pattern, root, [&] { return rewrite(root, index); });
  graph.erase_removed_nodes();
}

}  // namespace tarn::graph

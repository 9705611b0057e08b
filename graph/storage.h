#pragma once

#include <map>
#include <vector>

#include "graph/graph.h"
#include "graph/memory_plan.h"
#include "tarn/network.h"

namespace tarn::graph {

// The memory of a graph's values. Ports and constants have dedicated tensors, and the other values share blocks.
// Failures are thrown.
class Storage {
 public:
  // This only plans. The graph must outlive the storage.
  Storage(const Graph& graph, const std::optional<Context>& context);

  // This excludes the weights and the workspace.
  [[nodiscard]] const MemoryUse& memory_use() const { return memory_use_; }
  // Returns the value's description, with its offset within a shared block.
  [[nodiscard]] TensorInfo locate(ValueId value) const;

  // Allocates the memory and uploads the constants. The functions below require it.
  void allocate(const Context& context);
  [[nodiscard]] Tensor get_tensor(ValueId value) const;
  [[nodiscard]] std::vector<Port> get_ports(std::span<const GraphPort> ports) const;

 private:
  void add_dedicated(ValueId value, std::uint64_t& total_bytes);

  const Graph& graph_;
  // Both maps are keyed by base. The second gives indices into `plan_.allocations`.
  std::map<ValueId, Tensor> dedicated_;
  std::map<ValueId, std::size_t> shared_;
  MemoryPlan plan_;
  std::vector<Tensor> blocks_;
  MemoryUse memory_use_;
};

// Returns an unallocated tensor of at least `bytes`.
Tensor make_block(const Context& context, std::uint64_t bytes);
void allocate_tensor(const Tensor& tensor);

}  // namespace tarn::graph

#include "graph/storage.h"

#include "core/tensor_validation.h"
#include "runtime/internals.h"

namespace tarn::graph {
namespace {

std::int64_t get_max_block_bytes(const std::optional<Context>& context) {
  if (context && context->backend() == Backend::Gles) {
    return Internals::device(*context).target().limits.storage_block_bytes;
  }
  return std::int64_t{1} << 30;
}

Tensor make_unallocated_tensor(const Context& context, const TensorInfo& info) {
  check_tensor(info, "a block of memory");
  return Internals::make_tensor({context, info, std::make_shared<Memory>(), info.bytes()});
}

}  // namespace

Tensor make_block(const Context& context, std::uint64_t bytes) {
  constexpr std::uint64_t kRowBytes = kAllocationAlignment;
  return make_unallocated_tensor(context, {.shape = {ceil_div(bytes, kRowBytes), kRowBytes / sizeof(float)}});
}

void allocate_tensor(const Tensor& tensor) {
  const Internals::TensorState& state = Internals::state(tensor, "a tensor");
  *state.memory = Internals::device(state.context).allocate(state.memory_bytes);
}

Storage::Storage(const Graph& graph, const std::optional<Context>& context) : graph_(graph) {
  for (const GraphPort& input : graph.inputs) add_dedicated(input.value, memory_use_.ports);
  for (const GraphPort& output : graph.outputs) add_dedicated(output.value, memory_use_.ports);

  std::vector<Lifetime> lifetimes;
  for (std::size_t node_index = 0; node_index < graph.nodes.size(); ++node_index) {
    const GraphNode& node = graph.nodes[node_index];
    std::vector<ValueId> tensors = node.get_tensor_inputs();
    tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
    for (const ValueId value : tensors) {
      const ValueId base = graph.base(value);
      if (dedicated_.contains(base)) continue;
      if (graph.is_constant(base)) {
        add_dedicated(base, memory_use_.constants);
        continue;
      }
      const auto [entry, is_new] = shared_.try_emplace(base, lifetimes.size());
      if (is_new) lifetimes.push_back({static_cast<std::int64_t>(graph.info(base).bytes()), node_index});
      lifetimes[entry->second].last = node_index;
    }
  }
  plan_ = plan_memory(lifetimes, get_max_block_bytes(context));
  for (const std::int64_t bytes : plan_.block_bytes) memory_use_.intermediates += static_cast<std::uint64_t>(bytes);
}

void Storage::add_dedicated(ValueId value, std::uint64_t& total_bytes) {
  check_tensor(graph_.info(value), "a constant");
  dedicated_.emplace(graph_.base(value), Tensor());
  total_bytes += graph_.info(value).bytes();
}

TensorInfo Storage::locate(ValueId value) const {
  TensorInfo info = graph_.info(value);
  if (const auto entry = shared_.find(graph_.base(value)); entry != shared_.end()) {
    info.offset += plan_.allocations[entry->second].offset / static_cast<std::int64_t>(element_size(info.type));
  }
  return info;
}

void Storage::allocate(const Context& context) {
  for (const std::int64_t bytes : plan_.block_bytes) {
    allocate_tensor(blocks_.emplace_back(make_block(context, static_cast<std::uint64_t>(bytes))));
  }
  // A port may have another shape than its base.
  for (const std::vector<GraphPort>* ports : {&graph_.inputs, &graph_.outputs}) {
    for (const GraphPort& port : *ports) {
      dedicated_.at(graph_.base(port.value)) = make_unallocated_tensor(context, graph_.info(port.value));
    }
  }
  for (auto& [base, tensor] : dedicated_) {
    if (graph_.is_constant(base)) tensor = make_unallocated_tensor(context, graph_.info(base));
    allocate_tensor(tensor);
    if (!graph_.is_constant(base)) continue;
    Internals::state(tensor, "a constant").memory->buffer->write(0, graph_.get_weights(base).data);
  }
}

Tensor Storage::get_tensor(ValueId value) const {
  const ValueId base = graph_.base(value);
  const auto dedicated = dedicated_.find(base);
  const Tensor& owner =
      dedicated != dedicated_.end() ? dedicated->second : blocks_[plan_.allocations[shared_.at(base)].block];
  Internals::TensorState view = Internals::state(owner, "a tensor");
  view.info = locate(value);
  view.is_view = true;
  return Internals::make_tensor(std::move(view));
}

std::vector<Port> Storage::get_ports(std::span<const GraphPort> ports) const {
  std::vector<Port> result;
  for (const auto& [name, value, model_type] : ports) {
    result.push_back({name, dedicated_.at(graph_.base(value)), model_type == DataType::S64});
  }
  return result;
}

}  // namespace tarn::graph

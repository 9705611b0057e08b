#include "tarn/tensor.h"

#include <cstring>

#include "core/error.h"
#include "core/kernels/tensor_shift/tensor_shift.h"
#include "core/tensor_validation.h"
#include "runtime/internals.h"

namespace tarn {
namespace {

using TensorState = Internals::TensorState;

constexpr std::string_view kOperandName = "the tensor";

const TensorState& get_allocated_state(const Tensor& tensor) {
  const TensorState& state = Internals::state(tensor, kOperandName);
  if (!state.memory->exists())
    throw_error(StatusCode::NotReady, "the tensor is not allocated; call allocate() or import_memory()");
  return state;
}

void check_writable(const Memory& memory) {
  if (memory.read_only) throw_invalid_argument("the tensor's memory was imported as const, so it can only be read");
}

// Bool shares its element type, uint8_t, with QU8.
DataType get_host_type(DataType type) { return type == DataType::Bool ? DataType::QU8 : type; }

void check_element_type(const TensorInfo& info, std::optional<DataType> type) {
  if (type && *type != get_host_type(info.type)) {
    throw_invalid_argument("the range's element type is that of {}, but the tensor is {}", to_string(*type),
                           to_string(info.type));
  }
}

void check_host_range(const TensorInfo& info, std::size_t bytes, std::optional<DataType> type) {
  check_element_type(info, type);
  const std::size_t element_count = info.shape.elements();
  if (const std::size_t expected_bytes = element_count * element_size(info.type); bytes != expected_bytes) {
    throw_invalid_argument("the range's size is {} bytes, but a {} {} tensor has {} elements, which take {}", bytes,
                           to_string(info.shape), to_string(info.type), element_count, expected_bytes);
  }
}

// The returned pointer keeps the memory alive and mapped.
std::shared_ptr<std::byte> map_memory(const Memory& memory) {
  if (memory.host != nullptr) return {memory.buffer, memory.host};
  return {memory.buffer->map(), [buffer = memory.buffer](std::byte*) { buffer->unmap(); }};
}

template <typename Visitor>
void visit_memory(const Memory& memory, const Visitor& visitor) {
  if (memory.host != nullptr) {
    visitor(memory.host);
  } else {
    memory.buffer->visit(std::cref(visitor));
  }
}

std::size_t get_first_byte_offset(const TensorInfo& info) { return static_cast<std::size_t>(byte_range(info).begin); }

Tensor make_view(TensorState state, const TensorInfo& info) {
  check_tensor(info, "the view");
  if (const std::int64_t bytes = byte_range(including_border(info)).end; std::cmp_greater(bytes, state.memory_bytes)) {
    throw_invalid_argument("the view needs {} bytes, but the tensor's memory has {}", bytes, state.memory_bytes);
  }
  // Imported memory is aligned only for the base tensor's element type.
  if (element_size(info.type) > element_size(state.info.type)) {
    throw_invalid_argument("a view of a {} tensor cannot have the wider type {}", to_string(state.info.type),
                           to_string(info.type));
  }
  state.info = info;
  state.is_view = true;
  return Internals::make_tensor(std::move(state));
}

}  // namespace

const TensorState& Internals::state(const Tensor& tensor, std::string_view operand_name) {
  if (!tensor.state_) {
    if (tensor.state_.use_count() != 0)
      throw_error(StatusCode::OutOfMemory, "{} was made when out of memory; make it again", operand_name);
    throw_invalid_argument("{} is an empty handle: default-constructed or moved from", operand_name);
  }
  if (!tensor.state_->memory) check_tensor(tensor.state_->info, operand_name);
  return *tensor.state_;
}

// If an allocation fails, `state_` stays null but has an owner. That state needs no memory, and the next call reports
// it.
Tensor::Tensor(const Context& context, const TensorInfo& info) noexcept : state_(Internals::owner(context), nullptr) {
  static_cast<void>(catch_as_status("Tensor", [&] {
    const Status validity = info.validate();
    if (validity.code() == StatusCode::OutOfMemory) return;
    state_ =
        std::make_shared<State>(validity.ok() ? State{context, info, std::make_shared<Memory>(),
                                                      static_cast<std::size_t>(byte_range(including_border(info)).end)}
                                              : State{context, info, nullptr});
  }));
}

const TensorInfo& Tensor::info() const {
  static constexpr TensorInfo kNone{};
  return state_ ? state_->info : kNone;
}

bool Tensor::has_memory() const { return state_ && state_->memory && state_->memory->exists(); }

Status Tensor::allocate() const {
  return catch_as_status("Tensor::allocate", [&] {
    const State& state = Internals::state(*this, kOperandName);
    if (state.is_view) throw_invalid_argument("a view has no memory of its own; allocate its base tensor");
    if (state.memory->buffer && !state.memory->is_imported) return;
    *state.memory = Internals::device(state.context).allocate(state.memory_bytes);
  });
}

Status Tensor::import_bytes(std::span<const std::byte> bytes, std::optional<DataType> type, bool read_only) const {
  return catch_as_status("Tensor::import_memory", [&] {
    const State& state = Internals::state(*this, kOperandName);
    if (state.is_view) throw_invalid_argument("a view has no memory of its own; import into its base tensor");
    if (state.context.backend() != Backend::Cpu) {
      throw_error(StatusCode::Unsupported,
                  "only a CPU tensor can use host memory; on GLES, use write(), map() or gles::import_buffer()");
    }
    check_element_type(state.info, type);
    if (bytes.data() == nullptr || bytes.size() < state.memory_bytes) {
      throw_invalid_argument("the buffer is too small: it has {} bytes, but a {} {} tensor needs {}",
                             bytes.data() ? bytes.size() : 0, to_string(state.info.shape), to_string(state.info.type),
                             state.memory_bytes);
    }
    const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
    if (address % element_size(state.info.type) != 0) {
      throw_invalid_argument("the buffer is not aligned to the {} bytes of an element", element_size(state.info.type));
    }
    // Importing a mapping of the tensor's own memory must not free it.
    const bool is_own_memory = address - reinterpret_cast<std::uintptr_t>(state.memory->host) < state.memory_bytes;
    *state.memory = {.buffer = is_own_memory ? state.memory->buffer : nullptr,
                     .host = const_cast<std::byte*>(bytes.data()),
                     .read_only = read_only};
  });
}

Status Tensor::write_bytes(std::span<const std::byte> bytes, std::optional<DataType> type) const {
  return catch_as_status("Tensor::write", [&] {
    const State& state = get_allocated_state(*this);
    const Memory& memory = *state.memory;
    check_writable(memory);
    check_host_range(state.info, bytes.size(), type);
    if (!is_contiguous(state.info)) {
      visit_memory(memory, [&](std::byte* data) { copy_on_host(dense(state.info), bytes.data(), state.info, data); });
    } else if (memory.host != nullptr) {
      std::memmove(memory.host + get_first_byte_offset(state.info), bytes.data(), bytes.size());
    } else {
      memory.buffer->write(get_first_byte_offset(state.info), bytes);
    }
  });
}

Status Tensor::read_bytes(std::span<std::byte> bytes, std::optional<DataType> type) const {
  return catch_as_status("Tensor::read", [&] {
    const State& state = get_allocated_state(*this);
    const Memory& memory = *state.memory;
    check_host_range(state.info, bytes.size(), type);
    if (!is_contiguous(state.info)) {
      visit_memory(memory, [&](std::byte* data) { copy_on_host(state.info, data, dense(state.info), bytes.data()); });
    } else if (memory.host != nullptr) {
      std::memmove(bytes.data(), memory.host + get_first_byte_offset(state.info), bytes.size());
    } else {
      memory.buffer->read(get_first_byte_offset(state.info), bytes);
    }
  });
}

Result<Mapping> Tensor::map() const {
  return catch_as_status("Tensor::map", [&] {
    const State& state = get_allocated_state(*this);
    check_writable(*state.memory);
    return Mapping(map_memory(*state.memory), static_cast<std::size_t>(byte_range(including_border(state.info)).end),
                   get_host_type(state.info.type));
  });
}

Result<Tensor> Tensor::view(const Dims& origin, const Dims& size) const {
  return catch_as_status("Tensor::view", [&] {
    const State& state = Internals::state(*this, kOperandName);
    return make_view(state, make_view_info(state.info, origin, size));
  });
}

Result<Tensor> Tensor::view(const TensorInfo& info) const {
  return catch_as_status("Tensor::view", [&] { return make_view(Internals::state(*this, kOperandName), info); });
}

}  // namespace tarn

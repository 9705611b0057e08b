#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>

#include "tarn/context.h"
#include "tarn/export.h"
#include "tarn/half.h"
#include "tarn/status.h"
#include "tarn/tensor_info.h"

namespace tarn {

/// The DataType whose elements are T; none for std::byte, which matches every type.
template <typename T>
constexpr std::optional<DataType> data_type_of() {
  if constexpr (std::is_same_v<T, float>)
    return DataType::F32;
  else if constexpr (std::is_same_v<T, Half>)
    return DataType::F16;
  else if constexpr (std::is_same_v<T, std::uint8_t>)
    return DataType::QU8;
  else if constexpr (std::is_same_v<T, std::int8_t>)
    return DataType::QS8;
  else if constexpr (std::is_same_v<T, std::int16_t>)
    return DataType::QS16;
  else if constexpr (std::is_same_v<T, std::int32_t>)
    return DataType::S32;
  else if constexpr (std::is_same_v<T, std::int64_t>)
    return DataType::S64;
  else if constexpr (std::is_same_v<T, double>)
    return DataType::F64;
  else {
    static_assert(std::is_same_v<T, std::byte>,
                  "elements are float, Half, double, uint8_t, int8_t to int64_t, or byte");
    return std::nullopt;
  }
}

template <typename Range>
concept ElementRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range>;

/// Direct access to a tensor's memory, for the lifetime of this object.
class Mapping {
 public:
  /// All of TensorInfo::bytes(): the offset, strides and border apply.
  [[nodiscard]] std::span<std::byte> bytes() const { return {memory_.get(), memory_ ? size_ : 0}; }
  /// The memory as elements. Empty if T is not the tensor's element type.
  template <typename T>
  [[nodiscard]] std::span<T> as() const {
    if (data_type_of<std::remove_const_t<T>>().value_or(type_) != type_) return {};
    return {reinterpret_cast<T*>(memory_.get()), bytes().size() / sizeof(T)};
  }

 private:
  friend class Tensor;
  Mapping(std::shared_ptr<std::byte> memory, std::size_t size, DataType type)
      : memory_(std::move(memory)), size_(size), type_(type) {}

  std::shared_ptr<std::byte> memory_;
  std::size_t size_;
  DataType type_;
};

/// A descriptor, a context and, after allocate() or import_memory(), memory. It is a cheap shared handle: copies
/// are the same tensor. As with any memory, do not change a tensor on one thread while another uses it.
class TARN_API Tensor {
 public:
  /// An empty handle, which every call rejects.
  Tensor() = default;
  /// Reserves no memory. If `info` is invalid, the first call that uses the tensor says why.
  Tensor(const Context& context, const TensorInfo& info) noexcept;

  [[nodiscard]] const TensorInfo& info() const;
  [[nodiscard]] bool has_memory() const;

  /// Gives the tensor zeroed memory of its own, before or after configure(). If it has that already, nothing changes.
  Status allocate() const;

  /// Uses the caller's memory, of at least info().bytes(), from now on; call it again between runs to change it.
  /// For the CPU only. The caller keeps the memory alive. A range of const elements can only be read.
  template <ElementRange Range>
    requires std::ranges::borrowed_range<Range>
  Status import_memory(Range&& memory) const {
    constexpr bool kReadOnly = std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Range>>>;
    return import_bytes(std::as_bytes(std::span(memory)), type_of<Range>(), kReadOnly);
  }

  /// Copies exactly info().shape.elements() values in, in row-major order, skipping any gaps and border.
  template <ElementRange Range>
  Status write(const Range& values) const {
    return write_bytes(std::as_bytes(std::span(values)), type_of<Range>());
  }

  /// The reverse of write(). On GLES it waits for the work that produces the values.
  template <ElementRange Range>
  Status read(Range&& values) const {
    return read_bytes(std::as_writable_bytes(std::span(values)), type_of<Range>());
  }

  /// On GLES this waits as read() does, and functions reject the tensor until the Mapping is destroyed.
  Result<Mapping> map() const;

  /// A tensor over the box that TensorInfo::view() describes. It shares this tensor's memory, now and later.
  Result<Tensor> view(const Dims& origin, const Dims& size) const;
  /// The same for any other descriptor that fits in the memory, such as another shape or type.
  Result<Tensor> view(const TensorInfo& info) const;

 private:
  friend struct Internals;
  struct State;

  template <typename Range>
  static constexpr std::optional<DataType> type_of() {
    return data_type_of<std::ranges::range_value_t<Range>>();
  }
  Status import_bytes(std::span<const std::byte> bytes, std::optional<DataType> type, bool read_only) const;
  Status write_bytes(std::span<const std::byte> bytes, std::optional<DataType> type) const;
  Status read_bytes(std::span<std::byte> bytes, std::optional<DataType> type) const;

  std::shared_ptr<const State> state_;
};

}  // namespace tarn

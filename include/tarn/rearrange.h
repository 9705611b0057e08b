#pragma once

// Functions that move elements without changing them. They accept every type and any views. A function's tensors share
// one type and quantization. Layouts are ignored: axes are numbered in the shape's own order, and a negative axis
// counts from the end. output_info() returns a dense tensor with the (first) input's layout.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tarn/function.h"

namespace tarn {

/// Joins one or more tensors, whose shapes differ along `axis` alone.
class TARN_API ConcatenateLayer : public Function {
 public:
  ConcatenateLayer() noexcept;

  static Result<TensorInfo> output_info(std::span<const TensorInfo> inputs, int axis);
  static Status validate(std::span<const TensorInfo> inputs, const TensorInfo& output, int axis,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(std::span<const Tensor> inputs, const Tensor& output, int axis);
};

/// The reverse of ConcatenateLayer. The outputs' sizes along `axis` add up to the input's.
class TARN_API SplitLayer : public Function {
 public:
  SplitLayer() noexcept;

  static Result<std::vector<TensorInfo>> output_info(const TensorInfo& input, std::span<const std::int64_t> sizes,
                                                     int axis);
  static Status validate(const TensorInfo& input, std::span<const TensorInfo> outputs, int axis,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, std::span<const Tensor> outputs, int axis);
};

/// Python's `begin:end:step`. Each list is empty, for Python's default, or has a value for every axis. A negative
/// index counts from the end, and one past either end is clamped.
struct SliceInfo {
  Dims begin{};
  Dims end{};
  Dims step{};
};

/// A slice with no elements is rejected. TensorInfo::view() describes one with steps of 1, and copies nothing.
class TARN_API SliceLayer : public Function {
 public:
  SliceLayer() noexcept;

  static Result<TensorInfo> output_info(const TensorInfo& input, const SliceInfo& info);
  static Status validate(const TensorInfo& input, const TensorInfo& output, const SliceInfo& info,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Tensor& output, const SliceInfo& info);
};

struct GatherInfo {
  int axis = 0;
  /// Indices along the axis, in any order, with repeats. A negative one counts from the end.
  std::vector<std::int64_t> indices{};
  /// The axes that replace `axis`: none for a scalar index. Unset means one axis.
  std::optional<Dims> indices_shape{};
};

/// NumPy's `take`, with constant indices.
class TARN_API GatherLayer : public Function {
 public:
  GatherLayer() noexcept;

  static Result<TensorInfo> output_info(const TensorInfo& input, const GatherInfo& info);
  static Status validate(const TensorInfo& input, const TensorInfo& output, const GatherInfo& info,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Tensor& output, const GatherInfo& info);
};

/// Two elements before `a b c` are `k k`, `a a` and `c b`.
enum class PadMode { Constant, Edge, Reflect };

struct PadInfo {
  /// Elements to add: each list is empty, or has a count for every axis. A negative count removes elements first.
  Dims begin{};
  Dims end{};
  PadMode mode = PadMode::Constant;
  /// The constant, in dequantized units. Integer types round it to nearest, with ties upward, and saturate.
  double value = 0;
};

class TARN_API PadLayer : public Function {
 public:
  PadLayer() noexcept;

  static Result<TensorInfo> output_info(const TensorInfo& input, const PadInfo& info);
  static Status validate(const TensorInfo& input, const TensorInfo& output, const PadInfo& info,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Tensor& output, const PadInfo& info);
};

/// The output's axis `i` is the input's axis `order[i]`. An empty order reverses the axes. `{0, 2, 3, 1}` turns NCHW
/// into NHWC, and `{0, 3, 1, 2}` turns it back.
class TARN_API TransposeLayer : public Function {
 public:
  TransposeLayer() noexcept;

  static Result<TensorInfo> output_info(const TensorInfo& input, const Dims& order);
  static Status validate(const TensorInfo& input, const TensorInfo& output, const Dims& order,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Tensor& output, const Dims& order);
};

/// Copies the elements, in row-major order, to an output of any shape that has as many.
class TARN_API ReshapeLayer : public Function {
 public:
  ReshapeLayer() noexcept;

  /// One size may be -1, which is inferred from the element count.
  static Result<TensorInfo> output_info(const TensorInfo& input, const Dims& shape);
  /// A matrix: the axes before `axis` become its rows, and the rest its columns.
  static Result<TensorInfo> flattened_info(const TensorInfo& input, int axis = 1);
  static Status validate(const TensorInfo& input, const TensorInfo& output,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Tensor& output);
};

}  // namespace tarn

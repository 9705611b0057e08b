#pragma once

#include <optional>
#include <string>

#include "cli/files/array.h"
#include "cli/files/file_io.h"
#include "tarn/function.h"
#include "tarn/tensor.h"

namespace tarn::cli {

// A file as a function's input. It records how the file was converted, so that results can be converted back:
// a single row or plane gains a batch and a channel axis, uint16 becomes QS16, and int64 becomes S32.
class Operand {
 public:
  // The default layout is channels first for .npy, and channels last for an image.
  Operand(const std::string& path, std::optional<Layout> layout);

  [[nodiscard]] const TensorInfo& info() const { return info_; }
  [[nodiscard]] std::size_t spatial_axes() const { return info_.shape.size() - 2; }
  // Converts a quantization of the file's values to that of the tensor's.
  [[nodiscard]] Quantization to_tensor_quantization(const Quantization& quantization) const;

  [[nodiscard]] Tensor upload(const Context& context, const Quantization& quantization) const;
  // Reads a result back, in the format that the path's extension names.
  [[nodiscard]] OutputFile encode(const Tensor& result, const std::string& path) const;

 private:
  Array array_;
  TensorInfo info_;
  bool has_only_spatial_axes_ = false;
};

inline bool is_float(DataType type) { return type == DataType::F32 || type == DataType::F16; }
Element to_element(DataType type);
Array download(const Tensor& tensor);
// Throws if a value does not fit.
Array narrow_to_int32(const Array& wide);

// Formats the shapes and kernels of a function that has run.
std::string format_summary(const Tensor& input, const Tensor& output, const IFunction& function);

}  // namespace tarn::cli

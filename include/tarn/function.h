#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "tarn/export.h"
#include "tarn/status.h"
#include "tarn/tensor.h"

namespace tarn {

class BoundPlan;

/// An operation that is configured once and run many times.
class TARN_API IFunction {
 public:
  virtual ~IFunction() = default;

  /// Allocates nothing and never writes to an input. On the CPU the outputs are ready on return; on GLES the work is
  /// queued. A run that fails validation changes nothing.
  virtual Status run() = 0;
  /// The kernels that configure() chose, one per line, in the order that they run.
  [[nodiscard]] virtual std::string describe() const = 0;

 protected:
  IFunction() = default;
  IFunction(const IFunction&) = default;
  IFunction& operator=(const IFunction&) = default;
};

/// The base class of single operations. Each adds a static validate(), which checks descriptors only, and configure(),
/// which may be called again for new tensors and keeps the old configuration if it fails.
class TARN_API Function : public IFunction {
 public:
  Function(Function&& other) noexcept;
  Function& operator=(Function&& other) noexcept;
  ~Function() override;

  Status run() final;
  [[nodiscard]] std::string describe() const final;

  /// The memory that configure() reserved for intermediate results. Nothing in it outlives a run.
  [[nodiscard]] std::size_t workspace_bytes() const;
  /// The size of the packed weights.
  [[nodiscard]] std::size_t constant_bytes() const;
  /// Frees the function's own workspace and uses all of `workspace` instead, so that functions that run sequentially
  /// can share one.
  Status share_workspace(const Tensor& workspace);

 protected:
  explicit Function(std::string_view name) noexcept;

 private:
  friend struct Internals;

  std::string_view name_;
  std::unique_ptr<BoundPlan> plan_;
};

}  // namespace tarn

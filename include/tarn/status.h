#pragma once

#include <optional>
#include <string>
#include <utility>

namespace tarn {

enum class StatusCode {
  Ok,
  InvalidArgument,  ///< The request is invalid on any device.
  Unsupported,      ///< The request exceeds a documented limit, or this device's.
  NotReady,         ///< A step is missing: configure(), allocate(), or the end of a map().
  OutOfMemory,
  Unavailable,  ///< The backend or CPU target does not exist here.
  DeviceError,  ///< The driver failed, or the GL context was lost.
};

/// Success, or a failure with its cause. No call that returns a Status or a Result throws.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message) : code_(code), message_(std::move(message)) {}

  [[nodiscard]] bool ok() const { return code_ == StatusCode::Ok; }
  [[nodiscard]] StatusCode code() const { return code_; }
  /// Names the function, the offending values and the remedy. Empty on success.
  [[nodiscard]] const std::string& message() const { return message_; }

 private:
  StatusCode code_ = StatusCode::Ok;
  std::string message_;
};

/// A value, or the Status that says why there is none. `*` and `->` on a failure throw std::bad_optional_access.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  [[nodiscard]] bool ok() const { return value_.has_value(); }
  [[nodiscard]] const Status& status() const { return status_; }

  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T operator*() && { return std::move(value_).value(); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace tarn

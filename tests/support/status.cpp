#include "tests/support/status.h"

#include <stdexcept>

namespace tarn {

std::ostream& operator<<(std::ostream& stream, const Dims& dims) { return stream << to_string(dims); }

namespace test {

testing::AssertionResult succeeded(const Status& status) {
  if (status.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << status.message();
}

testing::AssertionResult failed(const Status& status, StatusCode code, std::string_view cause) {
  if (status.ok()) return testing::AssertionFailure() << "it succeeded";
  if (status.code() == code && status.message().contains(cause)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected code " << static_cast<int>(code) << " and \"" << cause
                                     << "\", got code " << static_cast<int>(status.code()) << " and \""
                                     << status.message() << '"';
}

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

}  // namespace test
}  // namespace tarn

#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string_view>

#include "tarn/dims.h"
#include "tarn/status.h"

namespace tarn {

std::ostream& operator<<(std::ostream& stream, const Dims& dims);

namespace test {

testing::AssertionResult succeeded(const Status& status);
// Asserts that the call failed with `code`, and that its message contains `cause`.
testing::AssertionResult failed(const Status& status, StatusCode code, std::string_view cause);

template <typename T>
testing::AssertionResult succeeded(const Result<T>& result) {
  return succeeded(result.status());
}

template <typename T>
testing::AssertionResult failed(const Result<T>& result, StatusCode code, std::string_view cause) {
  return failed(result.status(), code, cause);
}

// Throws the message of a failure, for helpers that cannot return from the test.
void require(const Status& status);

template <typename T>
T get_value(Result<T> result) {
  require(result.status());
  return *std::move(result);
}

}  // namespace test
}  // namespace tarn

// Each takes a Status or a Result. `code` is the bare name of a StatusCode.
#define ASSERT_OK(...) ASSERT_TRUE(::tarn::test::succeeded(__VA_ARGS__))
#define EXPECT_OK(...) EXPECT_TRUE(::tarn::test::succeeded(__VA_ARGS__))
#define EXPECT_FAILS(code, cause, ...) EXPECT_TRUE(::tarn::test::failed((__VA_ARGS__), ::tarn::StatusCode::code, cause))

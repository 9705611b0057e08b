#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tarn/network.h"
#include "tests/support/status.h"

namespace tarn::test {

template <typename T>
Constant constant(const std::string& name, const Dims& shape, const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  if constexpr (std::is_same_v<T, std::int64_t>) {
    return {name, {shape, DataType::S32}, {bytes.begin(), bytes.end()}, true};
  } else {
    return {name, {shape, data_type_of<T>().value()}, {bytes.begin(), bytes.end()}};
  }
}

Network configured(const Model& model, const Context& context, const NetworkOptions& options = {});

// Elements as doubles, as in tests/support/values.h.
std::vector<double> values_in(DataType type, std::span<const std::byte> bytes);
void write_values(const Port& port, const std::vector<double>& values);
std::vector<double> read_values(const Port& port);
void expect_close(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance);
// Writes the first input, runs, and reads the first output.
std::vector<double> run_on(Network& network, const std::vector<double>& values);

}  // namespace tarn::test

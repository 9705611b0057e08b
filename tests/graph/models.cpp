#include "tests/graph/models.h"

#include <cmath>
#include <cstring>

#include "tests/support/values.h"

namespace tarn::test {

Network configured(const Model& model, const Context& context, const NetworkOptions& options) {
  require(Network::validate(model, options, context));
  Network network;
  require(network.configure(model, context, options));
  return network;
}

std::vector<double> values_in(DataType type, std::span<const std::byte> bytes) {
  std::vector<double> values;
  for (std::size_t at = 0; at < bytes.size(); at += element_size(type)) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &bytes[at], element_size(type));
    values.push_back(decode(type, bits));
  }
  return values;
}

void write_values(const Port& port, const std::vector<double>& values) {
  const DataType type = port.tensor.info().type;
  std::vector<std::byte> bytes(values.size() * element_size(type));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint32_t bits = encode(type, values[i]);
    std::memcpy(&bytes[i * element_size(type)], &bits, element_size(type));
  }
  require(port.tensor.write(bytes));
}

std::vector<double> read_values(const Port& port) {
  std::vector<std::byte> bytes(port.tensor.info().bytes());
  require(port.tensor.read(bytes));
  return values_in(port.tensor.info().type, bytes);
}

void expect_close(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::isnan(expected[i]) && std::isnan(actual[i])) continue;
    ASSERT_NEAR(actual[i], expected[i], tolerance) << "at " << i;
  }
}

std::vector<double> run_on(Network& network, const std::vector<double>& values) {
  write_values(network.inputs()[0], values);
  require(network.run());
  return read_values(network.outputs()[0]);
}

}  // namespace tarn::test

#include "benchmarks/timing/workload.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "core/arithmetic.h"
#include "core/data_type.h"
#include "core/format.h"
#include "core/tensor_layout.h"

namespace tarn::bench {
namespace {

// Inputs range from -4 to 8, which covers both bounds of ReLU6. The mean is not 0, so a wrong divisor is detected.
constexpr float kLowest = -4;
constexpr float kHighest = 8;

template <typename Element>
std::vector<float> to_floats(const std::byte* memory, std::size_t count, const Quantization& quantization) {
  std::vector<float> floats(count);
  const auto* elements = reinterpret_cast<const Element*>(memory);
  const auto zero = static_cast<float>(quantization.zero_point);
  for (std::size_t i = 0; i < count; ++i) floats[i] = quantization.scale * (static_cast<float>(elements[i]) - zero);
  return floats;
}

std::vector<float> to_floats(const TensorInfo& info, const std::byte* memory, std::size_t count) {
  constexpr std::array kReaders{to_floats<float>, to_floats<Half>, to_floats<std::uint8_t>, to_floats<std::int8_t>,
                                to_floats<std::int16_t>};
  return kReaders.at(static_cast<std::size_t>(info.type))(memory, count, info.quantization);
}

// The random values repeat with a long prime period, because generating millions would take longer than the timing.
std::vector<float> fill_input(const TensorInfo& info, std::byte* memory) {
  const std::size_t count = info.shape.elements();
  const std::size_t period = std::min<std::size_t>(count, 32749);
  const std::size_t size = element_size(info.type);
  std::minstd_rand engine(1);
  std::uniform_real_distribution<float> uniform(kLowest, kHighest);
  for (std::size_t i = 0; i < period; ++i) {
    const std::uint32_t bits = encode_element(info, uniform(engine));
    std::memcpy(memory + (i * size), &bits, size);
  }
  std::vector<float> floats = to_floats(info, memory, period);
  floats.resize(count);
  for (std::size_t i = period; i < count; i += period) {
    std::copy_n(floats.data(), std::min(period, count - i), &floats[i]);
    std::copy_n(memory, std::min(period, count - i) * size, memory + (i * size));
  }
  return floats;
}

// Returns the indices that a max pooling produces.
std::vector<std::int32_t> indices_to_unpool(const Case& test_case) {
  const Case pooling{.input = test_case.output(), .pooling = test_case.pooling, .task = Task::PoolWithIndices};
  return reference(pooling, {fill_input(pooling.input, allocate_block(pooling.input.bytes()).get())}).indices;
}

// The tolerance assumes values of magnitude up to about kHighest.
float tolerance(const Case& test_case, const TensorInfo& output, Strictness strictness) {
  const bool is_lenient = strictness == Strictness::Lenient;
  if (is_quantized(output.type)) return output.quantization.scale * (is_lenient ? 1.01F : 0.56F);
  if (test_case.pooling.type == PoolingType::Max) return 0;
  return kHighest * (output.type == DataType::F16 ? 5e-4F : 1e-5F) * (is_lenient ? 10.F : 1.F);
}

}  // namespace

Workload::Workload(const Case& test_case) : case_(test_case) {
  const auto padded = [&](const TensorInfo& info) {
    return round_up<std::size_t>(info.bytes() + (test_case.misalignment * element_size(info.type)), kCacheLine);
  };
  const auto start = [&](const TensorInfo& info, std::byte* base) {
    return base + (test_case.misalignment * element_size(info.type));
  };
  const TensorInfo output = test_case.output();
  read_size_ = padded(test_case.input) + (test_case.task == Task::Unpool ? padded(test_case.indices()) : 0);
  written_size_ = padded(output) + (test_case.task == Task::PoolWithIndices ? padded(test_case.indices()) : 0);
  read_ = allocate_block(read_size_);
  written_ = allocate_block(written_size_);

  std::byte* input = start(test_case.input, read_.get());
  std::byte* indices =
      test_case.task == Task::Unpool ? read_.get() + padded(test_case.input) : written_.get() + padded(output);
  addresses_ = {input, start(output, written_.get()), start(test_case.indices(), indices)};

  Values values{fill_input(test_case.input, input)};
  if (test_case.task == Task::Unpool) {
    values.indices = indices_to_unpool(test_case);
    std::memcpy(addresses_.indices, values.indices.data(), test_case.indices().bytes());
  }
  expected_ = reference(test_case, std::move(values));
  if (is_quantized(output.type)) {
    const auto dequantize = [&](std::int32_t quantized) {
      return output.quantization.scale * static_cast<float>(quantized - output.quantization.zero_point);
    };
    const IntegerRange range = get_integer_range(output.type);
    for (float& value : expected_.floats)
      value = std::clamp(value, dequantize(range.lowest), dequantize(range.highest));
  }
}

std::string Workload::check_variant(const Variant& variant, Strictness strictness) const {
  // In every type this pattern is far from what most results are.
  std::memset(written_.get(), case_.input.type == DataType::QU8 ? 0x11 : 0x91, written_size_);
  variant.run();

  const TensorInfo output = case_.output();
  const std::vector<float> actual = to_floats(output, addresses_.output, expected_.floats.size());
  const float allowed = tolerance(case_, output, strictness);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!(std::abs(actual[i] - expected_.floats[i]) <= allowed)) {
      return tarn::format("output {} is {}, not {}", i, actual[i], expected_.floats[i]);
    }
  }
  if (strictness == Strictness::Lenient) return {};
  const auto* indices = reinterpret_cast<const std::int32_t*>(addresses_.indices);
  for (std::size_t i = 0; i < expected_.indices.size(); ++i) {
    if (indices[i] != expected_.indices[i])
      return tarn::format("index {} is {}, not {}", i, indices[i], expected_.indices[i]);
  }
  return {};
}

}  // namespace tarn::bench

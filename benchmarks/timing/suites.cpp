#include "benchmarks/timing/suites.h"

#include <cmath>
#include <random>

namespace tarn::bench {
namespace {

using enum PoolingType;

struct PoolingSpec {
  Dims plane;
  std::int64_t channels;
  PoolingInfo pooling;
  Task task = Task::Pool;
};

std::vector<Case> expand_to_all_formats(const std::vector<PoolingSpec>& specs) {
  std::vector<Case> cases;
  for (const auto& [plane, channels, pooling, task] : specs) {
    for (const Layout layout : {Layout::NCHW, Layout::NHWC}) {
      for (const DataType type : {DataType::F32, DataType::F16, DataType::QU8}) {
        cases.push_back({make_tensor(1, channels, plane, type, layout), pooling, task});
      }
    }
  }
  return cases;
}

class RandomGenerator {
 public:
  explicit RandomGenerator(std::uint64_t seed) : engine_(seed) {}

  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  // Returns a log-uniform size.
  std::int64_t size(double low, double high) { return std::llround(low * std::pow(high / low, fraction())); }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }

 private:
  std::mt19937_64 engine_;
};

PoolingInfo random_pooling(RandomGenerator& random) {
  const PoolingType type = random.pick({Max, Max, Max, Average, Average, Average, L2});
  if (random.chance(0.1)) return PoolingInfo::global(type);
  const std::int64_t size = random.chance(0.6) ? random.pick({2, 3, 3}) : random.size(4, 15);
  const std::int64_t stride = std::min<std::int64_t>(size, random.pick({1, 1, 2, 2, 3}));
  PoolingInfo info = make_pooling(type, size, stride, random.chance(0.5) ? (size - 1) / 2 : 0);
  info.exclude_padding = type == Max || random.chance(0.6);
  return info;
}

Case random_case(RandomGenerator& random) {
  using enum DataType;
  Case test_case{.pooling = random_pooling(random)};
  const DataType type = random.pick({F32, F32, F32, F16, F16, QU8, QU8, QS8, QS16});
  const Layout layout = random.pick({Layout::NCHW, Layout::NHWC});
  const std::int64_t batch = random.chance(0.75) ? 1 : random.size(2, 8);
  std::int64_t channels = random.size(3, 2048);
  if (channels > 16 && random.chance(0.7)) channels -= channels % 8;

  // As in real networks, planes shrink as channels grow. A few tensors exceed any last-level cache.
  const bool is_huge = random.chance(0.03);
  const auto element_count = static_cast<double>(is_huge ? (48 << 20) / element_size(type) : random.size(2e4, 3e6));
  const double side = std::sqrt(element_count / static_cast<double>(batch * channels));
  const double aspect = random.chance(0.5) ? 1 : 0.75 + (0.75 * random.fraction());
  const std::int64_t min_size = test_case.pooling.size.empty() ? 4 : test_case.pooling.size[0] + 2;
  const auto length = [&](double value) { return std::max<std::int64_t>(min_size, std::llround(value)); };
  test_case.input = make_tensor(batch, channels, {length(side / aspect), length(side * aspect)}, type, layout);

  if (test_case.pooling.type == Max && random.chance(0.15)) test_case.task = Task::PoolWithIndices;
  if (is_quantized(type) && random.chance(0.25)) {
    test_case.output_quantization = {test_case.input.quantization.scale * 1.3F,
                                     test_case.input.quantization.zero_point - 5};
  }
  if (random.chance(0.2)) test_case.misalignment = random.pick({1, 3, 5});
  return test_case;
}

}  // namespace

std::vector<Case> tiny_cases() {
  return expand_to_all_formats({{{8, 8}, 8, make_pooling(Max, 2, 2)},
                                {{8, 8}, 8, make_pooling(Max, 3, 2)},
                                {{8, 8}, 8, make_pooling(Average, 3, 1, 1)},
                                {{8, 8}, 8, PoolingInfo::global(Average)}});
}

std::vector<Case> variant_cases() {
  PoolingInfo divided = make_pooling(Average, 3, 2);
  divided.divisor = 8;
  PoolingInfo clamped_max = make_pooling(Max, 3, 2, 1);
  PoolingInfo clamped_average = make_pooling(Average, 3, 1, 1);
  clamped_max.clamp = clamped_average.clamp = Clamp::relu6();
  return expand_to_all_formats({
      {{4000}, 128, make_pooling(Max, 4, 4, 0, 1)},
      {{1000}, 256, make_pooling(Average, 3, 1, 1, 1)},
      {{16, 28, 28}, 64, make_pooling(Max, 2, 2, 0, 3)},
      {{8, 28, 28}, 64, make_pooling(Max, 3, 2, 1, 3)},
      {{8, 14, 14}, 128, make_pooling(Average, 3, 1, 1, 3)},
      {{60, 60}, 256, PoolingInfo::adaptive(Average, {6, 6})},
      {{64, 64}, 256, PoolingInfo::adaptive(Average, {6, 6})},
      {{38, 50}, 256, PoolingInfo::adaptive(Max, {7, 7})},
      {{112, 112}, 64, make_pooling(Max, 2, 2), Task::PoolWithIndices},
      {{56, 56}, 128, make_pooling(Max, 3, 2, 1), Task::PoolWithIndices},
      {{56, 56}, 64, make_pooling(Max, 2, 2), Task::Unpool},
      {{28, 28}, 128, make_pooling(Max, 3, 2), Task::Unpool},
      {{35, 35}, 384, divided},
      {{112, 112}, 64, clamped_max},
      {{35, 35}, 384, clamped_average},
      {{56, 56}, 128, make_pooling(L2, 3, 2)},
      {{64, 64}, 32, make_pooling(Max, 13, 1, 6)},
      {{64, 64}, 32, make_pooling(Max, 31, 1, 15)},
      {{64, 64}, 32, make_pooling(Average, 13, 1, 6)},
      {{64, 64}, 32, make_pooling(Average, 31, 1, 15)},
      {{80, 128}, 16, PoolingInfo{.type = Average, .size = {80, 128}, .stride = {1, 1}, .padding = {{0, 0}, {0, 0}}}},
      {{3117, 4159}, 1, PoolingInfo::global(Max)},
      {{3117, 4159}, 1, PoolingInfo::global(Average)},
  });
}

std::vector<Case> sweep_cases(std::uint64_t seed, int count) {
  RandomGenerator random(seed);
  std::vector<Case> cases;
  while (std::ssize(cases) < count) cases.push_back(random_case(random));
  return cases;
}

}  // namespace tarn::bench

// Large frames, batches and graphs, and descriptions at the limits.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/arithmetic.h"
#include "tests/graph/models.h"
#include "tests/stress/session.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(AtScale, backend_context_names());

// Three periods of any job's output: one at each edge, and one for all between.
constexpr std::int64_t kSmallSide = 6 * kPatternSide;

std::int64_t map_to_small_image(std::int64_t offset, std::int64_t large, std::int64_t small) {
  const std::int64_t period = small / 3;
  if (offset >= large - period) return offset - large + small;
  return offset < period ? offset : period + (offset % period);
}

testing::AssertionResult matches_pattern(const Tensor& large, const Tensor& small) {
  const Dims& shape = large.info().shape;
  const Dims& unit = small.info().shape;
  const Mapping large_memory = get_value(large.map());
  const Mapping small_memory = get_value(small.map());
  const float* actual = large_memory.as<float>().data();
  for (std::int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const float* line =
        small_memory.as<float>().data() + (map_to_small_image(row % shape[1], shape[1], unit[1]) * unit[2] * unit[3]);
    for (std::int64_t x = 0; x < shape[2]; ++x) {
      const float* expected = line + (map_to_small_image(x, shape[2], unit[2]) * unit[3]);
      for (std::int64_t channel = 0; channel < shape[3]; ++channel, ++actual) {
        if (std::abs(*actual - expected[channel]) < 1e-3F) continue;
        return testing::AssertionFailure() << *actual << " for " << expected[channel] << " at " << row << ", " << x;
      }
    }
  }
  return testing::AssertionSuccess();
}

// An output that is wrong past some offset, or for some image, differs from that of a small input.
void expect_same_pattern(const Context& context, const Dims& shape) {
  const std::vector<StressJob> small_jobs = make_function_jobs({1, kSmallSide, kSmallSide, shape[3]});
  const std::vector<StressJob> large_jobs = make_function_jobs(shape);
  for (const std::size_t index : sample(large_jobs.size(), 2)) {
    const StressJob& job = large_jobs[index];
    SCOPED_TRACE(job.name + " of " + to_string(shape));
    if (const Status status = job.validate(context); is_large_suite() && !status.ok()) {
      EXPECT_EQ(status.code(), StatusCode::Unsupported) << status.message();
      testing::Test::RecordProperty("rejected " + job.name, status.message());
      continue;
    }
    std::array sessions{Session(job, context), Session(small_jobs[index], context)};
    for (Session& session : sessions) {
      session.write_inputs();
      require(session.run());
    }
    for (std::size_t i = 0; job.is_local && i < sessions[0].outputs().size(); ++i) {
      EXPECT_TRUE(matches_pattern(sessions[0].outputs()[i], sessions[1].outputs()[i]));
    }
  }
}

TEST_P(AtScale, ALargeFrameMatchesASmallOne) {
  expect_same_pattern(context(), is_large_suite() ? Dims{1, 4320, 7680, 4} : Dims{2, 96, 120, 4});
}

TEST_P(AtScale, EachImageOfALargeBatchMatchesASingleImage) {
  if (!is_large_suite()) GTEST_SKIP() << "slow; TARN_TEST_LARGE=1 runs it";
  expect_same_pattern(context(), {64, 96, 120, 16});
}

enum class GraphForm : std::uint8_t { Chain, Joined, Summed, ManyOutputs };

// Each of the nodes negates, and their count is even.
Model make_negation_model(GraphForm form, std::size_t count) {
  Model model{.inputs = {{"0", {{1, 4}}}}, .outputs = {"all"}};
  std::vector<std::string> names;
  for (std::size_t i = 0; i < count; ++i) {
    names.push_back(std::to_string(i + 1));
    model.nodes.push_back({"", UnaryOp{}, {std::to_string(form == GraphForm::Chain ? i : 0)}, {names.back()}});
  }
  if (form == GraphForm::Chain) model.outputs = {names.back()};
  if (form == GraphForm::Joined) model.nodes.push_back({"", ConcatenateOp{}, names, {"all"}});
  if (form == GraphForm::Summed) model.nodes.push_back({"", ArithmeticOp{}, names, {"all"}});
  if (form == GraphForm::ManyOutputs) model.outputs = names;
  return model;
}

// The allocation count is a deterministic proxy for time.
TEST_P(AtScale, GraphCostGrowsLinearly) {
  using enum GraphForm;
  const std::size_t baseline = is_large_suite() ? 1000 : 10;
  for (const GraphForm form : {Chain, Joined, Summed, ManyOutputs}) {
    std::vector<std::array<std::uint64_t, 2>> costs;
    for (const std::size_t count : {baseline, 10 * baseline}) {
      const Model model = make_negation_model(form, count);
      const std::size_t allocations = allocation_count();
      Network network = configured(model, context());
      costs.push_back({allocation_count() - allocations, network.memory().total()});
      const std::vector<double> result = run_on(network, {0, 0, 0, 1});
      EXPECT_EQ(result.back(), form == Chain ? 1 : form == Summed ? -static_cast<double>(count) : -1);
    }
    for (const std::size_t i : {0, 1}) EXPECT_LE(costs[1].at(i), 12 * costs[0].at(i)) << static_cast<int>(form);
  }
}

testing::AssertionResult is_ok_or_unsupported(const Status& status) {
  return status.code() == StatusCode::Unsupported ? testing::AssertionSuccess() : succeeded(status);
}

// A plan for GLES may have tens of thousands of dispatches, so that backend gets fewer.
std::vector<std::size_t> get_huge_seeds(std::size_t count, const Context& context) {
  return sample(count * (is_large_suite() ? 100 : 1) / (context.backend() == Backend::Cpu ? 1 : 100), count / 5);
}

// Its F32 tensor takes from half to all of `bytes`, with even sizes.
Dims make_huge_shape(RandomGenerator& random, std::int64_t bytes) {
  Dims shape{1, 2, 2, 2};
  std::int64_t remaining = bytes / 32;
  const auto first = static_cast<std::size_t>(random.integer(0, 3));
  for (std::size_t i = 0; i < 4; ++i) {
    const std::int64_t max_size = std::min<std::int64_t>(remaining, 1 << 29);
    const std::int64_t size = i == 3 || random.chance(0.2) ? max_size
                              : random.chance(0.4)         ? 1
                                                           : random.size(1, max_size);
    shape[(first + i) % 4] *= size;
    remaining /= size;
  }
  return shape;
}

// These are the largest tensors on a 32-bit system, where sizes derived from them overflow first.
TEST_P(AtScale, HugeTensorsArePlannedOrUnsupported) {
  if (!on_cpu() && !is_large_suite()) GTEST_SKIP() << "slow; TARN_TEST_LARGE=1 runs it";
  for (const std::size_t seed : get_huge_seeds(40, context())) {
    RandomGenerator random(seed);
    const Dims shape = make_huge_shape(random, std::int64_t{INT32_MAX} >> random.pick({0, 0, 1, 3}));
    for (const StressJob& job : make_function_jobs(shape)) {
      // A model would have to hold its weights.
      if (job.name == "network" && shape[3] > 128) continue;
      EXPECT_TRUE(is_ok_or_unsupported(job.validate(context()))) << job.name << " of " << shape;
    }
  }
}

TEST_P(AtScale, HugeWindowsArePlannedOrUnsupported) {
  int planned = 0;
  for (const std::size_t seed : get_huge_seeds(2000, context())) {
    RandomGenerator random(seed);
    const auto random_size = [&](std::int64_t max_size) {
      return random.chance(0.6) ? random.integer(1, 3) : random.size(1, max_size);
    };
    const auto pair = [&] { return Dims{random_size(1 << 30), random_size(1 << 30)}; };
    const std::int64_t groups = random.chance(0.5) ? 1 : random_size(1 << 20);
    const Dims filters{groups * random.pick<std::int64_t>({1, random_size(1 << 20)}), random_size(999),
                       random_size(999), random_size(1 << 12)};
    const TensorInfo input{{random_size(1 << 20), random_size(1 << 28), random_size(1 << 28), groups * filters[3]},
                           random.pick({DataType::F32, DataType::F16}),
                           Layout::NHWC};
    const TensorInfo weights{filters, input.type, Layout::NHWC};
    const ConvolutionInfo info{pair(), {pair(), pair()}, pair(), groups};
    const Result<TensorInfo> output = ConvolutionLayer::output_info(input, weights, info);
    if (!output.ok()) continue;
    const Status status = ConvolutionLayer::validate(input, weights, {}, *output, info, context());
    EXPECT_TRUE(is_ok_or_unsupported(status)) << "seed " << seed;
    planned += static_cast<int>(status.ok());
  }
  EXPECT_GT(planned, 0);
}

// Every tensor fits, but three rows of pixels that are widened to whole vectors take 3 GiB or more.
TEST(HugeScratch, IsRejectedOn32BitSystems) {
  const ConvolutionOp depthwise{{.padding = Padding::same_upper(), .groups = 2}, Layout::NHWC};
  const Model model{
      .inputs = {{"in", {{1, 3, 1 << 26, 1}}}},
      .constants = {constant("a", {2, 1, 1, 1}, std::vector<float>(2)),
                    constant("b", {2, 3, 3, 1}, std::vector<float>(18))},
      .nodes = {{"", ConvolutionOp{{}, Layout::NHWC}, {"in", "a"}, {"wide"}}, {"", depthwise, {"wide", "b"}, {"out"}}},
      .outputs = {"out"}};
  const Status status = Network::validate(model, {}, *shared_context("threads"));
  EXPECT_TRUE(sizeof(Index) == 4 ? failed(status, StatusCode::Unsupported, "each thread would need")
                                 : succeeded(status));
}

}  // namespace
}  // namespace tarn::test

#include <algorithm>
#include <array>

#include "graph/memory_plan.h"
#include "tests/graph/models.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

using Values = std::vector<double>;

// Each layer takes the maximum of adjacent elements, and keeps the length.
Model make_pooling_chain(std::size_t layers, std::int64_t length, PoolingPlan plan = PoolingPlan::Auto) {
  Model model{.inputs = {{"0", {{1, 1, length}}}}, .outputs = {std::to_string(layers)}};
  const PoolingOp pooling{{.size = {2}, .padding = {{0}, {1}}, .plan = plan}};
  for (std::size_t i = 0; i < layers; ++i)
    model.nodes.push_back({"", pooling, {std::to_string(i)}, {std::to_string(i + 1)}});
  return model;
}

TARN_CONTEXT_SUITE(Networks, backend_context_names());

TEST_P(Networks, ReusesMemoryAndOneWorkspaceByLifetime) {
  Model model = make_pooling_chain(9, 1024, PoolingPlan::Staged);
  std::ranges::reverse(model.nodes);
  // An early value is read again at the very end.
  model.nodes.push_back({"late", model.nodes.front().operation, {"1"}, {"again"}});
  model.outputs.emplace_back("again");
  Network network = configured(model, context());
  EXPECT_EQ(network.memory().intermediates, 3U * 4096);
  EXPECT_GT(network.memory().workspace, 0U);
  EXPECT_EQ(network.memory().workspace,
            configured(make_pooling_chain(1, 1024, PoolingPlan::Staged), context()).memory().workspace);

  RandomGenerator random(1);
  for (int iteration = 0; iteration < 3; ++iteration) {
    const Values input = random_values(random, DataType::F32, 1024);
    const auto compute_sliding_max = [&](std::ptrdiff_t extent) {
      Values result;
      for (auto position = input.begin(); position != input.end(); ++position) {
        result.push_back(*std::max_element(position, position + std::min(extent + 1, input.end() - position)));
      }
      return result;
    };
    EXPECT_EQ(run_on(network, input), compute_sliding_max(9));
    EXPECT_EQ(read_values(get_value(network.output("again"))), compute_sliding_max(2));
  }
}

TEST_P(Networks, OutputsMayBeInputsConstantsOrEachOther) {
  Model model = make_pooling_chain(1, 2);
  model.constants = {constant<std::int64_t>("c", {}, {-7})};
  model.nodes.push_back({"", SqueezeOp{}, {"1"}, {"flat"}});
  model.outputs = {"flat", "1", "0", "c"};
  Network network = configured(model, context());
  EXPECT_EQ(run_on(network, {3, 4}), (Values{4, 4}));
  EXPECT_EQ(network.outputs()[0].tensor.info().shape, Dims{2});
  EXPECT_EQ(read_values(network.outputs()[1]), (Values{4, 4}));
  EXPECT_EQ(read_values(network.outputs()[2]), (Values{3, 4}));
  std::array<std::int64_t, 1> wide{};
  ASSERT_OK(network.outputs()[3].read_int64(wide));
  EXPECT_EQ(wide[0], -7);
  EXPECT_FAILS(InvalidArgument, "fit in 32 bits", network.outputs()[3].write_int64(std::array{std::int64_t{1} << 31}));
  EXPECT_FAILS(InvalidArgument, "there are: '0'", network.input("x"));
}

TEST_P(Networks, AMappedPortRefusesTheWholeRun) {
  if (on_cpu()) GTEST_SKIP() << "a mapping does not block the CPU";
  Model model = make_pooling_chain(2, 2);
  model.outputs = {"1", "2"};
  Network network = configured(model, context());
  write_values(network.inputs()[0], {1, 2});
  const Mapping mapping = get_value(network.outputs()[1].tensor.map());
  EXPECT_FAILS(NotReady, "'2' is mapped", network.run());
  EXPECT_EQ(read_values(network.outputs()[0]), (Values{0, 0}));
}

const Context& get_cpu_context() { return *shared_context("threads"); }

TEST(Network, RunsOnImportedMemory) {
  EXPECT_FAILS(NotReady, "configure()", Network().run());
  Network network = configured(make_pooling_chain(3, 4), get_cpu_context());
  std::array<float, 8> memory{1, 0, 0, 5};
  const Tensor input = network.inputs()[0].tensor;
  const Tensor output = network.outputs()[0].tensor;
  ASSERT_OK(input.import_memory(std::span<const float>(memory).first(4)));
  ASSERT_OK(output.import_memory(std::span(memory).subspan(3)));
  EXPECT_FAILS(InvalidArgument, "overlaps", network.run());
  ASSERT_OK(output.import_memory(std::span<const float>(memory).subspan(4)));
  EXPECT_FAILS(InvalidArgument, "const", network.run());
  ASSERT_OK(output.import_memory(std::span(memory).subspan(4)));
  ASSERT_OK(network.run());
  EXPECT_EQ(memory, (std::array<float, 8>{1, 0, 0, 5, 5, 5, 5, 5}));
}

TEST(Network, TakesDynamicDimensionsFromTheOptions) {
  Model model = make_pooling_chain(1, 4);
  model.inputs = {{"0", {{ModelInput::kOpen, 1, 4}}, {"batch"}}, {"other", {{ModelInput::kOpen}}, {"batch"}}};
  EXPECT_FAILS(NotReady, "'0' is batch x 1 x 4", Network::validate(model));
  EXPECT_EQ(configured(model, get_cpu_context(), {.sizes = {{"batch", 3}}}).outputs()[0].tensor.info().shape,
            Dims(3, 1, 4));
  EXPECT_EQ(configured(model, get_cpu_context(), {.inputs = {{"other", {5}}}}).outputs()[0].tensor.info().shape,
            Dims(5, 1, 4));
  EXPECT_FAILS(InvalidArgument, "two sizes", Network::validate(model, {{{"other", {5}}}, {{"batch", 3}}}));
  EXPECT_FAILS(InvalidArgument, "given as 1x2x4", Network::validate(model, {.inputs = {{"0", {1, 2, 4}}}}));
  EXPECT_FAILS(InvalidArgument, "named 'N'", Network::validate(model, {.sizes = {{"N", 3}}}));
  EXPECT_FAILS(Unsupported, "memory limit is 99",
               Network::validate(model, {.sizes = {{"batch", 3}}, .memory_limit = 99}));
}

TEST(Network, RefusesMalformedGraphs) {
  const auto validate_with_first_node = [](const std::string& input, const std::string& output) {
    Model model = make_pooling_chain(3, 4);
    model.nodes.push_back(model.nodes[0]);
    model.nodes.back().outputs = {output};
    model.nodes[0].inputs = {input};
    return Network::validate(model);
  };
  EXPECT_OK(validate_with_first_node("0", "spare"));
  EXPECT_FAILS(InvalidArgument, "cycle", validate_with_first_node("3", "spare"));
  EXPECT_FAILS(InvalidArgument, "'x', which nothing defines", validate_with_first_node("x", "spare"));
  EXPECT_FAILS(InvalidArgument, "'2' is defined twice", validate_with_first_node("0", "2"));
  EXPECT_FAILS(InvalidArgument, "no outputs", Network::validate({}));
}

TEST(Network, TakesTenThousandNodesInAnyOrder) {
  Model model = make_pooling_chain(sampling() ? 1000 : 10'000, 3);
  std::ranges::reverse(model.nodes);
  Network network = configured(model, get_cpu_context());
  EXPECT_EQ(run_on(network, {1, 2, 3}), (Values{3, 3, 3}));
  EXPECT_EQ(network.memory().intermediates, 2U * graph::kAllocationAlignment);
}

TEST(MemoryPlan, KeepsLiveTensorsApartAndBlocksWithinTheLimit) {
  constexpr std::int64_t kLimit = 8192;
  RandomGenerator random(2);
  std::vector<graph::Lifetime> lifetimes;
  for (int i = 0; i < 400; ++i) {
    const auto first = static_cast<std::size_t>(random.integer(0, 200));
    lifetimes.push_back({random.size(1, kLimit), first, first + static_cast<std::size_t>(random.size(1, 30)) - 1});
  }
  const graph::MemoryPlan plan = graph::plan_memory(lifetimes, kLimit);
  EXPECT_LE(std::ranges::max(plan.block_bytes), kLimit);
  for (std::size_t a = 0; a < lifetimes.size(); ++a) {
    const auto [block, offset] = plan.allocations[a];
    ASSERT_EQ(offset % graph::kAllocationAlignment, 0);
    ASSERT_LE(offset + lifetimes[a].bytes, plan.block_bytes[block]);
    for (std::size_t b = 0; b < a; ++b) {
      const graph::Allocation other = plan.allocations[b];
      if (lifetimes[a].first > lifetimes[b].last || lifetimes[b].first > lifetimes[a].last || other.block != block)
        continue;
      ASSERT_TRUE(offset >= other.offset + lifetimes[b].bytes || other.offset >= offset + lifetimes[a].bytes);
    }
  }
  EXPECT_EQ(graph::plan_memory(std::array{graph::Lifetime{3 * kLimit}}, kLimit).block_bytes, std::vector{3 * kLimit});
}

TEST(MemoryPlan, StaysNearThePeakOfLiveBytes) {
  for (const std::size_t seed : sample(100, 10)) {
    RandomGenerator random(seed);
    const std::int64_t extent = random.size(1, 40);
    std::vector<graph::Lifetime> lifetimes;
    std::vector<std::int64_t> live_bytes(200);
    for (std::size_t layer = 0; layer < 100; ++layer) {
      const auto last = layer + static_cast<std::size_t>(random.size(1, extent));
      lifetimes.push_back({graph::kAllocationAlignment * random.size(1, 300), layer, last});
      for (std::size_t position = layer; position <= last; ++position) live_bytes[position] += lifetimes.back().bytes;
    }
    EXPECT_LE(graph::plan_memory(lifetimes, 1 << 30).block_bytes.at(0), std::ranges::max(live_bytes) * 6 / 5) << seed;
  }
}

}  // namespace
}  // namespace tarn::test

// Tests of command lists and block splitting, which need no GPU.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "runtime/scheduler/gles_commands.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

GlesCommandList build_test_commands(const GlesDispatch& dispatch, const GlesLimits& limits = {}) {
  Plan plan({.backend = Backend::Gles, .limits = limits});
  plan.add("step", GlesKernel{{"example"}, {dispatch}});
  return build_commands(plan);
}

std::vector<std::int32_t> get_uniform_words(const GlesCommandList& list, const ByteRange& bytes) {
  return {list.uniforms.begin() + (bytes.begin / 4), list.uniforms.begin() + (bytes.end / 4)};
}

TEST(GlesCommands, BindAtTheDevicesAlignmentAndPassTheRemainder) {
  for (const auto& [alignment, begin] : {std::pair(4, 992), {16, 992}, {64, 960}, {256, 768}}) {
    const GlesCommandList list = build_test_commands(
        {.buffers = {{1, {0, 4}}, {2, {1001, 1030}, true}}, .uniforms = {7, 8}}, {.offset_alignment = alignment});
    const GlesCommand& command = list.passes.at(0).commands.at(0);
    EXPECT_EQ(command.buffers.at(1).bytes.begin, begin);
    EXPECT_EQ(command.buffers.at(1).bytes.end, 1040);
    EXPECT_EQ(get_uniform_words(list, command.dispatch_block), (std::vector{0, 1001 - begin, 0, 0, 0, 0, 0, 0}));
    EXPECT_EQ(get_uniform_words(list, command.parameters), (std::vector{7, 8, 0, 0}));
  }
}

TEST(GlesCommands, SplitAFullHdFrameAtTheGuaranteedGroupCount) {
  const GlesCommandList list = build_test_commands({.groups = {97200, 1, 1}});
  const std::vector<GlesCommand>& commands = list.passes.at(0).commands;
  ASSERT_EQ(commands.size(), 2U);
  EXPECT_EQ(commands[0].groups[0], 65535U);
  EXPECT_EQ(commands[1].groups[0], 31665U);
  EXPECT_EQ(get_uniform_words(list, commands[1].dispatch_block).at(4), 65535);
}

TEST(GlesCommands, CoverEveryGroupOnceOnEveryAxis) {
  const GlesCommandList list = build_test_commands({.groups = {7, 3, 4}}, {.groups_per_axis = 3});
  std::multiset<std::array<std::uint32_t, 3>> groups;
  for (const GlesCommand& command : list.passes.at(0).commands) {
    const auto [width, height, depth] = command.groups;
    EXPECT_LE(std::max({width, height, depth}), 3U);
    const std::vector<std::int32_t> block = get_uniform_words(list, command.dispatch_block);
    for (std::uint32_t i = 0; i < width * height * depth; ++i) {
      groups.insert({block[4] + (i % width), block[5] + (i / width % height), block[6] + (i / width / height)});
    }
  }
  EXPECT_EQ(groups.size(), 7U * 3 * 4);
  for (std::uint32_t i = 0; i < 7 * 3 * 4; ++i) EXPECT_EQ(groups.count({i % 7, i / 7 % 3, i / 21}), 1U);
}

TEST(GlesCommands, CountASlotAsWrittenIfAnyBindingWritesIt) {
  const GlesCommandList list = build_test_commands({.buffers = {{1, {0, 16}, true}, {1, {512, 528}}}});
  const std::vector<GlesBinding>& uses = list.passes.at(0).uses;
  ASSERT_EQ(uses.size(), 1U);
  EXPECT_TRUE(uses[0].written);
  EXPECT_EQ(uses[0].bytes.end, 528);
}

TEST(GlesCommands, OmitAKernelWithNoWork) { EXPECT_TRUE(build_test_commands({.groups = {0, 1, 1}}).passes.empty()); }

TEST(GlesCommands, RejectADispatchThatExceedsALimit) {
  const auto build = [](const GlesDispatch& dispatch) {
    return catch_as_status("test", [&] { build_test_commands(dispatch); });
  };
  constexpr std::int64_t kBlock = GlesLimits{}.storage_block_bytes;
  EXPECT_OK(build({.buffers = {{1, {256, kBlock + 256}}}}));
  EXPECT_FAILS(Unsupported, "storage block of 134217984 bytes", build({.buffers = {{1, {255, kBlock + 255}}}}));
  EXPECT_FAILS(Unsupported, "5 storage blocks", build({.buffers = std::vector<GlesBinding>(5, {1, {0, 4}})}));
}

// Returns a copy dispatch whose uniforms are the origin and size of `box`.
GlesDispatch make_copy_dispatch(const TensorInfo& input, const TensorInfo& output, const Box& box) {
  GlesDispatch dispatch{.buffers = {{1, byte_range(input, box)}, {2, byte_range(output, box), true}}};
  for (const Dims& list : {box.origin, box.size}) {
    for (const std::int64_t value : list) dispatch.uniforms.push_back(static_cast<std::int32_t>(value));
  }
  return dispatch;
}

std::vector<GlesDispatch> split_copy(const TensorInfo& input, const TensorInfo& output, const Dims& step = {},
                                     const GlesLimits& limits = {}) {
  return split_into_blocks(input.shape, step, limits,
                           [&](const Box& box) { return make_copy_dispatch(input, output, box); });
}

TEST(GlesBlocks, CoverEveryElementOnceWithinTheLimit) {
  const GlesLimits limits{.storage_block_bytes = 2048};
  RandomGenerator random(1);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const TensorInfo dense_info{.shape = {random.integer(1, 60), random.integer(1, 60)}};
    const TensorInfo input = random_placement(random, dense_info);
    const TensorInfo output = random_placement(random, dense_info);
    std::vector<int> visits(dense_info.shape.elements());
    for (const GlesDispatch& dispatch : split_copy(input, output, {1, 2}, limits)) {
      EXPECT_NO_THROW(build_test_commands(dispatch, limits));
      const std::vector<std::int32_t>& box = dispatch.uniforms;
      EXPECT_EQ(box[1] % 2, 0);
      for (int i = 0; i < box[2] * box[3]; ++i) {
        ++visits.at(((box[0] + (i / box[3])) * dense_info.shape[1]) + box[1] + (i % box[3]));
      }
    }
    EXPECT_EQ(visits, std::vector(visits.size(), 1));
  }
}

TEST(GlesBlocks, AreFewForADenseTensor) {
  const TensorInfo one_block{.shape = {8, 2048, 2048}};
  const TensorInfo eight_blocks{.shape = {3, 21, 2048, 2048}};
  EXPECT_EQ(split_copy(one_block, one_block).size(), 1U);
  EXPECT_LE(split_copy(eight_blocks, eight_blocks).size(), 16U);
}

TEST(GlesBlocks, RejectAnOversizedStepAndTooManyDispatches) {
  const TensorInfo rows{.shape = {1024, 1024}};
  const TensorInfo columns{.shape = {1024, 1024}, .strides = {1, 1024}};
  const auto split = [&](const Dims& step) {
    return catch_as_status("test", [&] { split_copy(rows, columns, step, {.storage_block_bytes = 512}); });
  };
  EXPECT_FAILS(Unsupported, "512 bytes of a storage block", split({1, 2}));
  EXPECT_FAILS(Unsupported, "over 65536 dispatches", split({1, 1}));
}

}  // namespace
}  // namespace tarn::test

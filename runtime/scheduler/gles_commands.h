#pragma once

// A plan's GL commands as plain data. runtime/gles/schedule.cpp executes them.

#include <array>
#include <cstdint>
#include <vector>

#include "core/plan.h"

namespace tarn {

// The dispatch_block of core/shaders/prelude.glsl.
struct DispatchBlock {
  std::array<std::int32_t, kMaxGlesBindings> base_bytes{};
  std::array<std::int32_t, 4> first_group{};
};

// One glDispatchCompute, within the device's limits.
struct GlesCommand {
  // The ranges are aligned as glBindBufferRange requires.
  std::vector<GlesBinding> buffers{};
  // Ranges of GlesCommandList::uniforms, in bytes.
  ByteRange dispatch_block{};
  ByteRange parameters{};
  std::array<std::uint32_t, 3> groups{};
  // This command's share of GlesDispatch::cost.
  std::int64_t cost = 0;
};

// A kernel's commands, which need no barrier between them.
struct GlesPass {
  ShaderVariant variant{};
  // One entry per slot, whose range covers every byte that the commands may access.
  std::vector<GlesBinding> uses{};
  std::vector<GlesCommand> commands{};
  TextureUse texture = TextureUse::None;
  std::shared_ptr<const GlesRunInputs> run_inputs{};
};

struct GlesCommandList {
  // Every pass has at least one command.
  std::vector<GlesPass> passes{};
  // The words of every command's uniforms.
  std::vector<std::int32_t> uniforms{};
};

// Throws Unsupported if a dispatch binds more than the plan's target allows.
GlesCommandList build_commands(const Plan& plan);

}  // namespace tarn

#include "runtime/scheduler/gles_commands.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"

namespace tarn {
namespace {

// Uniforms are set as arrays of ivec4, so each block is padded to a multiple of four words.
ByteRange append_uniform_block(std::span<const std::int32_t> words, std::vector<std::int32_t>& uniforms) {
  constexpr std::size_t kWordBytes = sizeof(std::int32_t);
  if (words.empty()) return {};
  const std::size_t begin = uniforms.size();
  uniforms.resize(begin + round_up<std::size_t>(words.size(), kVec4Bytes / kWordBytes));
  std::ranges::copy(words, &uniforms[begin]);
  return {static_cast<std::int64_t>(begin * kWordBytes), static_cast<std::int64_t>(uniforms.size() * kWordBytes)};
}

void merge_use(const GlesBinding& buffer, std::vector<GlesBinding>& uses) {
  const auto use = std::ranges::find(uses, buffer.slot, &GlesBinding::slot);
  if (use == uses.end()) {
    uses.push_back(buffer);
  } else {
    use->bytes = {std::min(use->bytes.begin, buffer.bytes.begin), std::max(use->bytes.end, buffer.bytes.end)};
    use->written = use->written || buffer.written;
  }
}

std::int64_t estimate_cost(const GlesDispatch& dispatch) {
  if (dispatch.cost != 0) return dispatch.cost;
  std::int64_t vec4_count = 0;
  for (const GlesBinding& buffer : dispatch.buffers)
    vec4_count += ceil_div(buffer.bytes.end - buffer.bytes.begin, kVec4Bytes);
  return vec4_count;
}

void add_commands(const GlesDispatch& dispatch, const GlesLimits& limits, GlesPass& pass,
                  std::vector<std::int32_t>& uniforms) {
  if (const std::int64_t max_blocks = std::min<std::int64_t>(limits.storage_blocks, kMaxGlesBindings);
      std::ssize(dispatch.buffers) > max_blocks) {
    throw_error(StatusCode::Unsupported, "the {} shader needs {} storage blocks, but the limit is {}",
                pass.variant.shader, dispatch.buffers.size(), max_blocks);
  }
  GlesCommand command{.buffers = dispatch.buffers, .parameters = append_uniform_block(dispatch.uniforms, uniforms)};
  DispatchBlock block;
  const std::int64_t cost = estimate_cost(dispatch);
  for (std::size_t i = 0; i < command.buffers.size(); ++i) {
    const ByteRange requested = dispatch.buffers[i].bytes;
    const ByteRange bound = bound_range(requested, limits);
    if (bound.end - bound.begin > limits.storage_block_bytes) {
      throw_error(StatusCode::Unsupported,
                  "the {} shader needs a storage block of {} bytes, but the device's limit is {}", pass.variant.shader,
                  bound.end - bound.begin, limits.storage_block_bytes);
    }
    command.buffers[i].bytes = bound;
    block.base_bytes[i] = static_cast<std::int32_t>(requested.begin - bound.begin);
    merge_use(dispatch.buffers[i], pass.uses);
  }

  const std::int64_t max_groups = limits.groups_per_axis;
  std::array<std::int64_t, 3> first_group{};
  for (first_group[2] = 0; first_group[2] < dispatch.groups[2]; first_group[2] += max_groups) {
    for (first_group[1] = 0; first_group[1] < dispatch.groups[1]; first_group[1] += max_groups) {
      for (first_group[0] = 0; first_group[0] < dispatch.groups[0]; first_group[0] += max_groups) {
        command.cost = cost;
        for (std::size_t axis = 0; axis < first_group.size(); ++axis) {
          block.first_group[axis] = static_cast<std::int32_t>(first_group[axis]);
          command.groups[axis] =
              static_cast<std::uint32_t>(std::min(max_groups, dispatch.groups[axis] - first_group[axis]));
          command.cost = command.cost * command.groups[axis] / dispatch.groups[axis];
        }
        command.dispatch_block = append_uniform_block(to_uniform_words(block), uniforms);
        pass.commands.push_back(command);
      }
    }
  }
}

}  // namespace

GlesCommandList build_commands(const Plan& plan) {
  GlesCommandList list;
  for (const Step& step : plan.steps()) {
    const auto& kernel = std::get<GlesKernel>(step.work);
    GlesPass pass{.variant = kernel.variant, .texture = kernel.texture, .run_inputs = kernel.run_inputs};
    for (const GlesDispatch& dispatch : kernel.dispatches) {
      add_commands(dispatch, plan.target().limits, pass, list.uniforms);
    }
    if (!pass.commands.empty()) list.passes.push_back(std::move(pass));
  }
  return list;
}

}  // namespace tarn

#include "core/gles_kernel.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"

namespace tarn {
namespace {

// This is four times what the largest dense tensor needs. Only a huge transposition comes near it.
constexpr std::size_t kMaxBoxes = std::size_t{1} << 16;

// Returns the total number of bytes by which the dispatch's ranges exceed the size of a storage block.
std::int64_t count_excess_bytes(const GlesDispatch& dispatch, const GlesLimits& limits) {
  std::int64_t excess = 0;
  for (const GlesBinding& buffer : dispatch.buffers) {
    const ByteRange bound = bound_range(buffer.bytes, limits);
    excess += std::max<std::int64_t>(0, bound.end - bound.begin - limits.storage_block_bytes);
  }
  return excess;
}

struct Candidate {
  Box box;
  GlesDispatch dispatch;
  std::int64_t excess = 0;
};

}  // namespace

std::int32_t gles_reciprocal(std::int64_t divisor) {
  return static_cast<std::int32_t>(std::int64_t{UINT32_MAX} / divisor);
}

ByteRange bound_range(const ByteRange& bytes, const GlesLimits& limits) {
  const std::int64_t alignment = std::lcm(limits.offset_alignment, kVec4Bytes);
  return {bytes.begin - (bytes.begin % alignment), round_up(bytes.end, kVec4Bytes)};
}

ByteRange byte_range(const TensorInfo& info, const Box& box) {
  TensorInfo view = dense(info);
  view.shape = box.size;
  view.strides = get_strides(info);
  view.offset = get_origin(info);
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) view.offset += box.origin[axis] * view.strides[axis];
  return byte_range(view);
}

std::vector<GlesDispatch> split_into_blocks(const Dims& shape, const Dims& step, const GlesLimits& limits,
                                            const std::function<GlesDispatch(const Box&)>& make_dispatch,
                                            std::int64_t max_groups) {
  const auto make_candidate = [&](const Box& box) {
    Candidate candidate{box, make_dispatch(box)};
    candidate.excess = count_excess_bytes(candidate.dispatch, limits) +
                       std::max<std::int64_t>(0, candidate.dispatch.groups[0] - max_groups);
    return candidate;
  };
  std::vector<GlesDispatch> dispatches;
  std::vector<Candidate> pending{make_candidate({Dims::filled(shape.size(), 0), shape})};
  while (!pending.empty()) {
    Candidate current = std::move(pending.back());
    pending.pop_back();
    if (current.excess == 0) {
      if (dispatches.size() == kMaxBoxes) {
        throw_error(StatusCode::Unsupported, "the tensors are too scattered for GLES: they need over {} dispatches",
                    kMaxBoxes);
      }
      dispatches.push_back(std::move(current.dispatch));
      continue;
    }
    // Strides may come in any order, so try every axis and keep the split that leaves the least excess.
    std::optional<std::pair<Candidate, Candidate>> best;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t unit = step.empty() ? 1 : step[axis];
      if (current.box.size[axis] <= unit) continue;
      Box first = current.box;
      Box second = current.box;
      first.size[axis] = ceil_div(current.box.size[axis], unit) / 2 * unit;
      second.origin[axis] += first.size[axis];
      second.size[axis] -= first.size[axis];
      std::pair halves{make_candidate(first), make_candidate(second)};
      if (!best || halves.first.excess + halves.second.excess < best->first.excess + best->second.excess) {
        best = std::move(halves);
      }
    }
    if (!best) {
      throw_error(StatusCode::Unsupported,
                  "one output needs data that lies further apart than the {} bytes of a storage block",
                  limits.storage_block_bytes);
    }
    pending.push_back(std::move(best->second));
    pending.push_back(std::move(best->first));
  }
  return dispatches;
}

}  // namespace tarn

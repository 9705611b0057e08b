#pragma once

// The CPU kernels that selection.cpp chooses from. A cost estimates the vector operations per output pixel.

#include "core/kernels/pooling/cpu/problem.h"

namespace tarn::pooling {

// Adjacent output pixels that fill one vector, and whose taps lie in one segment of the input.
struct PixelGroup {
  // The output rows that contain the group. `first` is the index of its first pixel within them.
  WindowRun rows;
  Index first = 0;
  Index pixels = 0;
  // The segment's offset in elements from the first tap row of `rows`. Its first `extent` elements contain every tap.
  Index segment = 0;
  Index extent = 0;
  Index repeat_count = 1;
  bool has_full_store = false;
  // Whether a full load of the segment stays inside the image.
  bool is_in_bounds = false;
};

// The pixel groups of one group of rows, repeated for `row_groups` consecutive row groups.
struct Band {
  std::vector<PixelGroup> groups{};
  Index row_groups = 1;
};

// How the lookup kernel covers one image.
struct LookupPlan {
  // This is empty if the problem is unsupported. A small image is one band of one row group.
  std::vector<Band> bands{};
  const FixedLookup* microkernel = nullptr;
  // The estimated cost per output pixel.
  double cost = 0;
};

// Returns how many iterations of `bytes` each stay in L1 while all shuffle groups run.
inline Index get_iteration_block_size(Index bytes) {
  return std::clamp<Index>((36 << 10) / std::max<Index>(1, bytes), 4, 64);
}

LookupPlan make_lookup_plan(const CpuProblem& problem);

// The problem and the results of analyzing it, which the selected kernel takes over.
struct SelectionState {
  PoolingProblem request;
  CpuProblem problem;
  LookupPlan lookups{};
};

std::string format_step_name(std::string_view kernel, const Plan& plan);
void add_step(std::string_view name, std::unique_ptr<const CpuKernel> kernel, const PoolingProblem& request, Plan& plan,
              const std::optional<Operand>& partials = std::nullopt);

bool can_reduce_planes(const CpuProblem& problem);
void plan_planes(SelectionState& state, Plan& plan);

bool can_reduce_chunks(const CpuProblem& problem);
void plan_chunks(SelectionState& state, Plan& plan);

void plan_lookup(SelectionState& state, Plan& plan);

bool can_slide(const CpuProblem& problem);
double estimate_direct_cost(const CpuProblem& problem);
std::unique_ptr<const CpuKernel> make_direct_kernel(CpuProblem problem);
void plan_direct(SelectionState& state, Plan& plan);

// Returns null if there is no such FixedStream.
Microkernel<Stream> find_stream(const Microkernels& kernels, Index taps, Index carries, bool stores_output);
double estimate_streaming_cost(const CpuProblem& problem);
void plan_streaming(SelectionState& state, Plan& plan);

double estimate_separable_cost(const CpuProblem& problem);
void plan_separable(SelectionState& state, Plan& plan);

}  // namespace tarn::pooling

#include "core/error.h"
#include "core/kernels/pooling/cpu/kernels.h"

namespace tarn {
namespace pooling {
namespace {

struct KernelRow {
  std::string_view name;
  bool (*is_supported)(SelectionState& state);
  void (*plan)(SelectionState& state, Plan& plan);
};

template <bool (*kPredicate)(const CpuProblem&)>
bool test_problem(SelectionState& state) {
  return kPredicate(state.problem);
}

// Each of these predicates compares its kernel with the later ones in kKernels.
bool is_direct_cheapest(const CpuProblem& problem) {
  return estimate_direct_cost(problem) <= estimate_separable_cost(problem);
}

bool is_streaming_cheapest(const CpuProblem& problem) {
  return estimate_streaming_cost(problem) < std::min(estimate_direct_cost(problem), estimate_separable_cost(problem));
}

bool is_lookup_cheapest(SelectionState& state) {
  const CpuProblem& problem = state.problem;
  state.lookups = make_lookup_plan(problem);
  // The other estimates omit the overhead of short rows, which dominates when windows are small.
  const double weight = problem.max_tap_count() <= 36                      ? 0.6
                        : problem.arithmetic == Arithmetic::MaxWithIndices ? 1.5
                                                                           : 0.9;
  return weight * state.lookups.cost <
         std::min({estimate_streaming_cost(problem), estimate_direct_cost(problem), estimate_separable_cost(problem)});
}

void plan_kernels(const PoolingProblem& request, Plan& plan);

void plan_rescaled_max(SelectionState& state, Plan& plan) {
  const auto [maximum, average] = split_requantizing_max(state.request, get_cpu_pooling_backend(), plan);
  plan_kernels(maximum, plan);
  add_step("rescaled max", make_direct_kernel(CpuProblem(average, plan.target())), average, plan);
}

constexpr std::array<KernelRow, 7> kKernels{{
    {"rescaled max", [](SelectionState& state) { return is_requantizing_max(state.request); }, plan_rescaled_max},
    {"planes", test_problem<can_reduce_planes>, plan_planes},
    {"chunks", test_problem<can_reduce_chunks>, plan_chunks},
    {"lookup", is_lookup_cheapest, plan_lookup},
    {"streaming", test_problem<is_streaming_cheapest>, plan_streaming},
    {"direct", test_problem<is_direct_cheapest>, plan_direct},
    {"separable", [](SelectionState&) { return true; }, plan_separable},
}};

constexpr auto kNames = [] {
  std::array<std::string_view, kKernels.size()> names;
  std::ranges::transform(kKernels, names.begin(), &KernelRow::name);
  return names;
}();

void plan_kernels(const PoolingProblem& request, Plan& plan) {
  SelectionState state{request, CpuProblem(request, plan.target())};
  std::ranges::find_if(kKernels, [&](const KernelRow& row) { return row.is_supported(state); })->plan(state, plan);
}

PoolingStaging choose_staging(const PoolingProblem& request) {
  const TensorInfo& input = request.input.info;
  const TensorInfo& output = request.output.info;
  if (!request.indices) return {.input = !get_image_byte_strides(input), .output = !get_image_byte_strides(output)};
  if (input.shape.elements() > INT32_MAX) {
    throw_error(StatusCode::Unsupported, "input is {}, but with indices the CPU supports at most {} elements",
                to_string(input.shape), INT32_MAX);
  }
  // The microkernels derive indices from addresses, so every operand must be contiguous.
  return {!is_contiguous(input), !is_contiguous(output), !is_contiguous(request.indices->info)};
}

// Unaligned loads are cheap, so contiguous rows are faster than aligned ones.
TensorInfo align_rows(const TensorInfo& info) { return info; }

constexpr PoolingBackend kBackend{kNames, choose_staging, align_rows, plan_kernels};

}  // namespace

std::string format_step_name(std::string_view kernel, const Plan& plan) {
  return tarn::format("pooling: {} ({})", kernel, to_string(plan.target().isa));
}

void add_step(std::string_view name, std::unique_ptr<const CpuKernel> kernel, const PoolingProblem& request, Plan& plan,
              const std::optional<Operand>& partials) {
  std::vector<Operand> outputs{request.output};
  if (request.indices || partials) outputs.push_back(request.indices.value_or(request.output));
  if (partials) outputs.push_back(*partials);
  plan.add(format_step_name(name, plan), std::move(kernel), {request.input}, std::move(outputs));
}

}  // namespace pooling

const PoolingBackend& get_cpu_pooling_backend() { return pooling::kBackend; }

}  // namespace tarn

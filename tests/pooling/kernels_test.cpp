// Iterates over the kernel tables, so that even the reduced suite tests every kernel.

#include <map>
#include <set>

#include "core/kernels/pooling/backend.h"
#include "tests/pooling/harness.h"
#include "tests/pooling/random_cases.h"
#include "tests/support/contexts.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

constexpr std::uint64_t kCandidateCount = 100 * kFamilyCount;

struct Candidate {
  Case test_case;
  Dims output_shape;
  // This is computed when a context first needs it.
  std::optional<PoolingTestData> test_data{};
};

std::vector<Candidate>& get_candidates() {
  static std::vector<Candidate> all;
  while (all.size() < kCandidateCount) {
    const Case test_case = make_random_case(all.size());
    all.push_back({test_case, reference_shape(test_case.shape, test_case.info).value()});
  }
  return all;
}

// A case, layout and plan that select some kernels.
struct Variant {
  Candidate* candidate;
  Layout layout;
  PoolingPlan plan;
};

std::string describe_pooling_steps(const Context& context, const Variant& variant) {
  const PoolingOperandInfos infos =
      make_operand_infos(variant.candidate->test_case, variant.candidate->output_shape, variant.layout);
  const Tensor input(context, infos.input);
  const Tensor output(context, infos.output);
  PoolingInfo info = variant.candidate->test_case.info;
  info.plan = variant.plan;
  PoolingLayer layer;
  require(infos.indices ? layer.configure(input, output, Tensor(context, *infos.indices), info)
                        : layer.configure(input, output, info));
  const std::string steps = layer.describe() + '\n';
  const std::size_t first = steps.find("pooling: ");
  return steps.substr(first, steps.find('\n', steps.rfind("pooling: ")) + 1 - first);
}

// Returns a variant for each combination of kernel, type, operation and layout, since each is compiled separately.
const std::map<std::string, Variant>& find_variants(const std::string& context_name) {
  static std::map<std::string, std::map<std::string, Variant>> cache;
  std::map<std::string, Variant>& variants = cache[context_name];
  if (!variants.empty()) return variants;
  for (Candidate& candidate : get_candidates()) {
    const Case& test_case = candidate.test_case;
    for (const Layout layout : kLayouts) {
      for (const PoolingPlan plan : kPlans) {
        const Variant variant{&candidate, layout, plan};
        std::string key = describe_pooling_steps(*shared_context(context_name), variant);
        key.append(to_string(test_case.type)).append(to_string(test_case.info.type)).append(to_string(layout));
        variants.emplace(test_case.indices ? key + "indices" : key, variant);
      }
    }
  }
  return variants;
}

const PoolingBackend& get_backend(const Context& context) {
  return context.backend() == Backend::Cpu ? get_cpu_pooling_backend() : get_gles_pooling_backend();
}

// The last step names the kernel. One name may be a prefix of another, so the longest match wins.
std::string_view find_kernel_name(std::string_view steps, std::span<const std::string_view> table) {
  steps.remove_prefix(steps.rfind("pooling: "));
  std::string_view row;
  for (const std::string_view entry : table) {
    if (steps.starts_with("pooling: " + std::string(entry)) && entry.size() > row.size()) row = entry;
  }
  return row;
}

TARN_CONTEXT_SUITE(PoolingKernels, every_context_name());
TARN_CONTEXT_SUITE(PoolingTable, backend_context_names());

TEST_P(PoolingKernels, EachMatchesTheReference) {
  for (const auto& [key, variant] : find_variants(GetParam())) {
    std::optional<PoolingTestData>& test_data = variant.candidate->test_data;
    if (!test_data) test_data = make_test_data(variant.candidate->test_case);
    ASSERT_TRUE(PoolingTester(context(), *test_data, variant.layout).run_and_check(variant.plan));
  }
}

// A kernel may be selected on only some of a backend's contexts.
TEST_P(PoolingTable, EveryRowIsReached) {
  const std::span<const std::string_view> table = get_backend(context()).kernel_names;
  std::set<std::string_view> reached;
  for (const std::string& name : on_cpu() ? cpu_context_names() : gles_context_names()) {
    for (const auto& [key, variant] : find_variants(name)) {
      EXPECT_FALSE(find_kernel_name(key, table).empty()) << "no row has the name of this step: " << key;
      // A kernel may add another kernel's steps before its own.
      for (std::size_t line = 0; line != key.rfind('\n') + 1; line = key.find('\n', line) + 1) {
        reached.insert(find_kernel_name(std::string_view(key).substr(line), table));
      }
    }
  }
  // Erasing also detects two kernels with the same name.
  for (const std::string_view entry : table) {
    EXPECT_EQ(reached.erase(entry), 1U) << "no random case reaches the row \"" << entry << '"';
  }
}

TEST_P(PoolingTable, FindsAKernelForEachOperationTypeAndLayout) {
  const PoolingBackend& backend = get_backend(context());
  for (const PoolingType operation : kPoolingTypes) {
    for (const DataType type : kPoolableTypes) {
      for (const Layout layout : kLayouts) {
        const TensorInfo input{{1, 9, 9, 9}, type, layout};
        const PoolingInfo info{.type = operation, .size = {3, 3}};
        const TensorInfo output = get_value(PoolingLayer::output_info(input, info));
        const PoolingProblem problem{
            make_pooling_geometry(input, info), {1, backend.align_rows(input)}, {2, backend.align_rows(output)}};
        Plan plan({.backend = context().backend()});
        backend.plan_kernels(problem, plan);
        EXPECT_FALSE(find_kernel_name(plan.steps().at(0).name, backend.kernel_names).empty())
            << to_string(operation) << " of " << describe(input);
      }
    }
  }
}

}  // namespace
}  // namespace tarn::test

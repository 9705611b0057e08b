// Takes an operator or FrameToTensor from validation to its results, on descriptions decoded from the fuzzer's input.

#include <array>

#include "fuzz/functions/entry_points.h"
#include "fuzz/target.h"

namespace {

// The kernels have no coverage counters, so each distinct plan counts as new coverage.
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] std::array<std::uint8_t, 1 << 14> plan_counters;

}  // namespace

void tarn::fuzz(std::span<const std::byte> file) {
  test::CaseGenerator generator(file);
  const Context& context = test::draw_context(generator);
  constexpr std::array kRareEntryPoints{test::fuzz_frame_to_tensor, test::fuzz_layer_adapters};
  const std::size_t choice = generator.draw_index(24);
  const auto entry_point = choice < kRareEntryPoints.size() ? kRareEntryPoints.at(choice) : test::fuzz_operator;
  std::string plan = entry_point(generator, context);
  std::erase_if(plan, [](char character) { return character >= '0' && character <= '9'; });
  plan_counters.at(std::hash<std::string>{}(plan) % plan_counters.size()) = 1;
}

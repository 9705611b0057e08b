// Tests that cover every operator in the registry.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tests/formats/samples.h"
#include "tests/operators/case_runner.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(OperatorRegistryTest, every_context_name());

void verify_random_cases(const RegisteredOperator& entry, DataType type, const Context& context, int case_count) {
  int verified_count = 0;
  const std::uint64_t first_seed = 1000 * static_cast<std::uint64_t>(type);
  for (std::uint64_t seed = first_seed; seed < first_seed + 1000 && verified_count < case_count; ++seed) {
    SCOPED_TRACE(std::format("{}, {}, seed {}", entry.name, to_string(type), seed));
    CaseGenerator generator(seed);
    const OperatorCase test_case = entry.make_random_case(generator, type);
    ASSERT_NO_THROW(verified_count += run_case(test_case, context, generator).is_verified ? 1 : 0);
  }
  EXPECT_EQ(verified_count, case_count) << "too few " << to_string(type) << " cases of " << entry.name << " are valid";
}

TEST_P(OperatorRegistryTest, EveryOperatorMatchesItsReference) {
  const int case_count = sampling() ? 1 : on_cpu() ? 12 : 3;
  for (const RegisteredOperator& entry : get_registered_operators()) {
    const std::vector<DataType> types = find_supported_types(entry, context().backend());
    EXPECT_FALSE(on_cpu() && types.empty()) << entry.name;
    for (const DataType type : types) verify_random_cases(entry, type, context(), case_count);
  }
}

std::string make_operator_table() {
  std::vector<std::string> rows;
  for (const RegisteredOperator& entry : get_registered_operators()) {
    const std::vector<DataType> cpu_types = find_supported_types(entry, Backend::Cpu);
    const std::vector<DataType> gles_types = find_supported_types(entry, Backend::Gles);
    std::string& row = rows.emplace_back(std::format("| {} |", entry.name));
    for (const DataType type : kAllTypes) {
      if (std::ranges::contains(cpu_types, type)) {
        row += std::ranges::contains(gles_types, type) ? " both |" : " CPU |";
      } else {
        row += std::ranges::contains(gles_types, type) ? " GLES |" : " |";
      }
    }
  }
  std::ranges::sort(rows);
  std::string table = "| Operator |";
  std::string separator = "|---|";
  for (const DataType type : kAllTypes) {
    table += std::format(" {} |", to_string(type));
    separator += "---|";
  }
  table += '\n' + separator + '\n';
  for (const std::string& row : rows) table += row + '\n';
  return table;
}

TEST(OperatorTable, MatchesTheRegistry) {
  const std::filesystem::path path = get_samples_directory() / "../../../docs/operators.md";
  if (!std::filesystem::exists(path.parent_path())) GTEST_SKIP() << "the docs directory is not on this device";
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  std::string page = contents.str();
  const std::size_t table_start = page.find("| Operator |");
  ASSERT_NE(table_start, std::string::npos) << path;
  if (std::getenv("TARN_UPDATE_DOCS") != nullptr) {
    page = page.substr(0, table_start) + make_operator_table();
    ASSERT_TRUE(std::ofstream(path) << page << std::flush) << path;
  }
  EXPECT_EQ(page.substr(table_start), make_operator_table()) << "run this test with TARN_UPDATE_DOCS=1 to rewrite it";
}

}  // namespace
}  // namespace tarn::test

#include <getopt.h>
#include <malloc.h>
#include <regex.h>

#include <charconv>
#include <cstdio>
#include <cstring>

#include "benchmarks/common/status.h"
#include "benchmarks/timing/platform.h"
#include "benchmarks/timing/suites.h"
#include "core/error.h"
#include "runtime/cpu/cpu_targets.h"

namespace tarn::bench {
namespace {

constexpr const char* kUsage = R"(usage: tarn-benchmarks [layers|tiny|variants|sweep] [OPTION...]
  --quick            fewer and shorter rounds
  --filter REGEX     only the cases whose names match; give several for all to hold
  --against WHAT     peers (the default), staged (Tarn's staged plan), or floor (nothing but the floor)
  --threads N        Tarn and the floor on N threads, beside themselves on one
  --isa TARGET       as TARN_ISA; avx2 holds the floor and oneDNN to it too
  --seed N --count N the sweep's cases (1 and 100); --rows prints them all
Google Benchmark's options work too, such as --benchmark_out=FILE.json.
)";

struct Options {
  std::string suite = "layers";
  std::vector<std::string> filters;
  std::string against = "peers";
  std::string isa;
  int threads = 1;
  int seed = 1;
  int count = 100;
  bool quick = false;
  bool rows = false;
};

int parse_positive_number(std::string_view text) {
  int value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ptr != text.end() || value < 1) {
    throw_invalid_argument("{:?} is not a positive number", text);
  }
  return value;
}

Options parse(int argc, char** argv) {
  constexpr std::array<option, 9> kOptions{{{"quick", no_argument, nullptr, 'q'},
                                            {"rows", no_argument, nullptr, 'r'},
                                            {"filter", required_argument, nullptr, 'f'},
                                            {"against", required_argument, nullptr, 'a'},
                                            {"threads", required_argument, nullptr, 't'},
                                            {"isa", required_argument, nullptr, 'i'},
                                            {"seed", required_argument, nullptr, 's'},
                                            {"count", required_argument, nullptr, 'c'},
                                            {}}};
  Options options;
  for (int key = 0; (key = getopt_long(argc, argv, "", kOptions.data(), nullptr)) != -1;) {
    if (key == '?') throw_invalid_argument("see --help");
    if (key == 'q') options.quick = true;
    if (key == 'r') options.rows = true;
    if (key == 'f') options.filters.emplace_back(optarg);
    if (key == 'a') options.against = optarg;
    if (key == 't') options.threads = parse_positive_number(optarg);
    if (key == 'i') options.isa = optarg;
    if (key == 's') options.seed = parse_positive_number(optarg);
    if (key == 'c') options.count = parse_positive_number(optarg);
  }
  if (optind < argc) options.suite = argv[optind++];
  if (optind < argc) throw_invalid_argument("there is more than one suite");
  return options;
}

std::vector<Case> suite_cases(const Options& options) {
  if (options.suite == "layers") return layer_cases();
  if (options.suite == "tiny") return tiny_cases();
  if (options.suite == "variants") return variant_cases();
  if (options.suite == "sweep") return sweep_cases(options.seed, options.count);
  throw_invalid_argument("there is no suite {:?}", options.suite);
}

std::vector<Case> select_cases(const Options& options) {
  std::vector<Case> cases = suite_cases(options);
  for (const std::string& filter : options.filters) {
    regex_t pattern;
    if (regcomp(&pattern, filter.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
      throw_invalid_argument("{:?} is not a regular expression", filter);
    std::erase_if(
        cases, [&](const Case& test_case) { return regexec(&pattern, test_case.name().c_str(), 0, nullptr, 0) != 0; });
    regfree(&pattern);
  }
  if (cases.empty()) throw_invalid_argument("no case matches");
  return cases;
}

std::vector<Variant> make_staged_variants(const Context& context, Case test_case, const Addresses& addresses) {
  if (test_case.task == Task::Unpool) return {};
  test_case.pooling.plan = PoolingPlan::Staged;
  return {make_tarn_variant(context, test_case, addresses)};
}

Setup make_setup(const Options& options) {
  const auto context = [&](int threads) {
    return value_or_throw(Context::create({.threads = threads, .cpu_target = options.isa}));
  };
  const Isa isa = select_cpu_target(options.isa).isa;
  Setup setup{.context = context(options.threads),
              .threads = options.threads,
              .loops = dispatch_isa(isa, []<Isa kIsa>() { return get_loops<kIsa>(); }),
              .rounds = options.quick ? 15 : 31,
              .round_seconds = options.quick ? 0.7e-3 : 2e-3};
  if (options.threads > 1) setup.one_thread = context(1);
  if (options.against == "staged") {
    setup.peers = {{"staged", std::bind_front(make_staged_variants, setup.context), false}};
  } else if (options.against == "peers") {
    // The peers' idle threads spin for milliseconds, which would slow the next implementation.
    if (options.threads == 1) add_peers(isa, setup);
  } else if (options.against != "floor") {
    throw_invalid_argument("--against takes peers, staged or floor");
  }
  return setup;
}

int run(int argc, char** argv) {
  if (argc > 1 && std::strcmp(argv[1], "--help") == 0) return std::fputs(kUsage, stdout) < 0 ? 1 : 0;
  // Each case then reuses the pages of the one before, which saves seconds of page faults.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  take_runner_options(argc, argv);
  const Options options = parse(argc, argv);
  const std::vector<Case> cases = select_cases(options);
  const Setup setup = make_setup(options);
  const bool sweep = options.suite == "sweep";
  Report report(setup, cases, !sweep || options.rows, sweep);
  run_comparisons(setup, cases, report);
  report.summarize();
  return report.has_errors() ? 1 : 0;
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  try {
    return tarn::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tarn-benchmarks: %s\n", error.what());
    return 2;
  }
}

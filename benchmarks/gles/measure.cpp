#include "benchmarks/gles/measure.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <iostream>
#include <random>

#include "benchmarks/common/status.h"
#include "core/error.h"
#include "runtime/functions/bound_plan.h"
#include "runtime/gles/programs.h"
#include "runtime/scheduler/gles_commands.h"
#include "tarn/half.h"

namespace tarn::bench {
namespace {

void print_dispatch(std::string_view shader, const std::string& source, const std::array<std::uint32_t, 3>& groups,
                    std::span<const std::int32_t> uniforms) {
  std::cout << "dispatch " << shader;
  for (const std::uint32_t group_count : groups) std::cout << ' ' << group_count;
  for (const std::int32_t word : uniforms) std::cout << ' ' << word;
  std::cout << '\n' << source << "\nend\n";
}

template <typename Element>
bool elements_within(const std::vector<std::byte>& a, const std::vector<std::byte>& b, float tolerance) {
  for (std::size_t i = 0; i < a.size(); i += sizeof(Element)) {
    std::array<Element, 2> pair{};
    std::memcpy(static_cast<void*>(pair.data()), &a[i], sizeof(Element));
    std::memcpy(static_cast<void*>(&pair[1]), &b[i], sizeof(Element));
    if (!(std::abs(static_cast<float>(pair[0]) - static_cast<float>(pair[1])) <= tolerance)) return false;
  }
  return true;
}

}  // namespace

void print_baseline(const std::string& name, const BaselineShader& baseline) {
  std::cout << "case " << name << "\nroute baseline\n";
  print_dispatch("baseline", baseline.source, baseline.groups, {});
}

void print_variant(std::string_view name, Function& function) {
  std::cout << "route " << name << '\n';
  const GlesCommandList list = build_commands(Internals::plan(function)->plan());
  for (const GlesPass& pass : list.passes) {
    for (const GlesCommand& command : pass.commands) {
      std::vector<std::int32_t> uniforms;
      for (const ByteRange& bytes : {command.dispatch_block, command.parameters}) {
        uniforms.insert(uniforms.end(), list.uniforms.begin() + (bytes.begin / 4),
                        list.uniforms.begin() + (bytes.end / 4));
      }
      print_dispatch(pass.variant.shader, get_shader_source(pass.variant), command.groups, uniforms);
    }
  }
}

std::vector<std::byte> random_input(const TensorInfo& info) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run sees the same data.
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<std::byte> bytes(info.bytes());
  const std::size_t size = element_size(info.type);
  for (std::size_t i = 0; i < bytes.size(); i += size) {
    const float value = uniform(random);
    const std::uint32_t bits = size == 4   ? std::bit_cast<std::uint32_t>(value)
                               : size == 2 ? Half(value).bits()
                                           : random();
    std::memcpy(&bytes[i], &bits, size);
  }
  return bytes;
}

bool all_within(DataType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b, float tolerance) {
  if (type == DataType::F32) return elements_within<float>(a, b, tolerance);
  return type == DataType::F16 ? elements_within<Half>(a, b, tolerance)
                               : elements_within<std::uint8_t>(a, b, tolerance);
}

bool contains_all(const std::string& name, const std::vector<std::string>& texts) {
  return std::ranges::all_of(texts, [&](const std::string& text) { return name.contains(text); });
}

void run_and_wait(Function& function, const Context& context, int times) {
  for (int i = 0; i < times; ++i) throw_if_failed(function.run());
  throw_if_failed(context.sync());
}

std::vector<double> time_interleaved(const std::vector<std::function<void(int)>>& implementations) {
  constexpr int kRounds = 5;
  constexpr double kMicrosecondsPerRound = 5000;
  const auto microseconds = [](const std::function<void(int)>& run, int times) {
    const auto start = std::chrono::steady_clock::now();
    run(times);
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / times;
  };
  std::vector<std::array<double, kRounds>> samples(implementations.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < implementations.size(); ++i) {
      const double last = round == 0 ? microseconds(implementations[i], 1) : samples[i].at(round - 1);
      samples[i].at(round) =
          microseconds(implementations[i], static_cast<int>(std::ceil(kMicrosecondsPerRound / last)));
    }
  }
  std::vector<double> medians;
  for (std::array<double, kRounds>& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times[kRounds / 2]);
  }
  return medians;
}

}  // namespace tarn::bench

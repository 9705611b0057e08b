// A plugin for qemu-aarch64 7.2. For each region that a one-threaded program marks, it writes a line to the file
// named by its argument `out=`: the number of instructions executed, then a sample of their words, in hexadecimal.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <deque>
#include <fstream>
#include <string_view>
#include <vector>

#include "benchmarks/neon/marker.h"

using Word = std::uint64_t;

// Debian has no header for these.
extern "C" {
void qemu_plugin_register_vcpu_tb_trans_cb(Word plugin, void (*callback)(Word, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*callback)(unsigned, void*), int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(Word plugin, void (*callback)(Word, unsigned, std::int64_t, Word, Word, Word,
                                                                        Word, Word, Word, Word, Word));
std::size_t qemu_plugin_tb_n_insns(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, std::size_t index);
const void* qemu_plugin_insn_data(const void* instruction);
}

namespace {

constexpr std::int64_t kLseek = 62;
// A sample is this many stretches of consecutive instructions, one from each equal part of the region.
constexpr Word kStretches = 48;
constexpr Word kStretchLength = 256;

using Code = std::vector<std::uint32_t>;

struct Recording {
  std::ofstream out;
  std::deque<Code> translated;
  std::vector<const Code*> executed;
  bool in_region = false;
} recording;

// The offsets vary between parts, so that the samples cannot alias with a loop's period.
Word stretch_start(Word stretch, Word total) {
  if (total <= kStretches * kStretchLength) return stretch * kStretchLength;
  const double fraction = std::fmod(static_cast<double>(stretch) * 0.6180339887, 1);
  const Word max_offset = (total / kStretches) - kStretchLength;
  return (stretch * total / kStretches) + static_cast<Word>(fraction * static_cast<double>(max_offset));
}

void write_region() {
  Word total = 0;
  for (const Code* code : recording.executed) total += code->size();
  recording.out << std::hex << total;
  Word position = 0;
  Word stretch = 0;
  Word start = 0;
  for (const Code* code : recording.executed) {
    for (const std::uint32_t instruction : *code) {
      if (position >= start && stretch < kStretches) recording.out << ' ' << instruction;
      if (++position == start + kStretchLength) start = stretch_start(++stretch, total);
    }
  }
  recording.out << '\n' << std::flush;
  recording.executed.clear();
}

void record_execution(unsigned /*cpu*/, void* code) {
  if (recording.in_region) recording.executed.push_back(static_cast<const Code*>(code));
}

void note_translation(Word /*plugin*/, void* block) {
  Code& code = recording.translated.emplace_back(qemu_plugin_tb_n_insns(block));
  for (std::size_t i = 0; i < code.size(); ++i) {
    std::memcpy(&code[i], qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, i)), sizeof(code[i]));
  }
  qemu_plugin_register_vcpu_tb_exec_cb(block, record_execution, 0, &code);
}

void note_system_call(Word, unsigned, std::int64_t call, Word file, Word offset, Word, Word, Word, Word, Word, Word) {
  if (call != kLseek || static_cast<std::int32_t>(file) != -1 || offset != tarn::bench::kRegionMarker) return;
  if (recording.in_region) write_region();
  recording.in_region = !recording.in_region;
}

}  // namespace

extern "C" {

int qemu_plugin_version = 1;

int qemu_plugin_install(Word plugin, const void* /*about_qemu*/, int count, char** arguments) {
  constexpr std::string_view kOption = "out=";
  if (count != 1 || !std::string_view(arguments[0]).starts_with(kOption)) return 1;
  recording.out.open(arguments[0] + kOption.size());
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, note_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, note_system_call);
  return recording.out ? 0 : 1;
}
}

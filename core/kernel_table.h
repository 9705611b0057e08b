#pragma once

#include <span>
#include <string_view>

#include "core/plan.h"

namespace tarn {

// A row of an operator's kernel table. The first row that supports the problem is selected.
template <typename Problem>
struct KernelEntry {
  std::string_view name;
  bool (*is_supported)(const Problem& problem, const Target& target);
  // Adds one step, or several for a kernel of several passes.
  void (*add)(const Problem& problem, Plan& plan);
};

template <typename Problem>
using KernelTable = std::span<const KernelEntry<Problem>>;

// Returns null if no row supports the problem.
template <typename Problem>
const KernelEntry<Problem>* find_kernel(KernelTable<Problem> table, const Problem& problem, const Target& target) {
  for (const KernelEntry<Problem>& entry : table) {
    if (entry.is_supported(problem, target)) return &entry;
  }
  return nullptr;
}

}  // namespace tarn

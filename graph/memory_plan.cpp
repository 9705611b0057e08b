#include "graph/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "core/arithmetic.h"

namespace tarn::graph {
namespace {

// A best-fit allocator over blocks of the maximum size. A block's final size is its high-water mark.
class Allocator {
 public:
  explicit Allocator(std::int64_t block_limit) : block_limit_(block_limit) {}

  Allocation allocate(std::int64_t bytes) {
    if (by_size_.lower_bound({bytes, 0, 0}) == by_size_.end()) {
      add_gap({high_water_marks_.size(), 0}, std::max(bytes, block_limit_));
      high_water_marks_.push_back(0);
    }
    const auto [size, block, offset] = *by_size_.lower_bound({bytes, 0, 0});
    remove_gap(by_offset_.find({block, offset}));
    if (size > bytes) add_gap({block, offset + bytes}, size - bytes);
    high_water_marks_[block] = std::max(high_water_marks_[block], offset + bytes);
    return {block, offset};
  }

  void release(Allocation allocation, std::int64_t bytes) {
    if (const auto next = by_offset_.find({allocation.block, allocation.offset + bytes}); next != by_offset_.end()) {
      bytes += remove_gap(next);
    }
    if (auto before = by_offset_.lower_bound({allocation.block, allocation.offset}); before != by_offset_.begin()) {
      const auto [block, offset] = (--before)->first;
      if (block == allocation.block && offset + before->second == allocation.offset) {
        allocation.offset = offset;
        bytes += remove_gap(before);
      }
    }
    add_gap(allocation, bytes);
  }

  [[nodiscard]] const std::vector<std::int64_t>& block_bytes() const { return high_water_marks_; }

 private:
  using Gaps = std::map<std::pair<std::size_t, std::int64_t>, std::int64_t>;

  void add_gap(const Allocation& allocation, std::int64_t bytes) {
    by_offset_[{allocation.block, allocation.offset}] = bytes;
    by_size_.emplace(bytes, allocation.block, allocation.offset);
  }

  std::int64_t remove_gap(Gaps::iterator gap) {
    const std::int64_t bytes = gap->second;
    by_size_.erase({bytes, gap->first.first, gap->first.second});
    by_offset_.erase(gap);
    return bytes;
  }

  std::int64_t block_limit_;
  Gaps by_offset_;
  std::set<std::tuple<std::int64_t, std::size_t, std::int64_t>> by_size_;
  std::vector<std::int64_t> high_water_marks_;
};

// An event is a node index, whether the lifetime is_end there, and the lifetime's index. In sorted order, a node's
// outputs start before its inputs end.
using Events = std::vector<std::tuple<std::size_t, bool, std::size_t>>;

Events make_events(std::span<const Lifetime> lifetimes) {
  Events events;
  for (std::size_t i = 0; i < lifetimes.size(); ++i) {
    events.emplace_back(lifetimes[i].first, false, i);
    events.emplace_back(lifetimes[i].last, true, i);
  }
  std::ranges::sort(events);
  return events;
}

std::int64_t get_aligned_bytes(const Lifetime& lifetime) { return round_up(lifetime.bytes, kAllocationAlignment); }

MemoryPlan plan_best_fit(std::span<const Lifetime> lifetimes, const Events& events, std::int64_t block_limit) {
  Allocator allocator(block_limit);
  std::vector<Allocation> allocations(lifetimes.size());
  for (const auto& [node, is_end, i] : events) {
    const std::int64_t bytes = get_aligned_bytes(lifetimes[i]);
    if (is_end) {
      allocator.release(allocations[i], bytes);
    } else {
      allocations[i] = allocator.allocate(bytes);
    }
  }
  return {std::move(allocations), allocator.block_bytes()};
}

// Packs one block, aiming at the peak of live bytes. The lifetimes that exceed the capacity go first in the next round.
class Packer {
 public:
  // The search examines at most this many pairs of lifetimes, plus as many again for every 4,096 lifetimes.
  static constexpr std::size_t kPairBudget = std::size_t{1} << 21;
  static constexpr int kMaxRounds = 200;

  Packer(std::span<const Lifetime> lifetimes, const Events& events)
      : lifetimes_(lifetimes),
        neighbors_(lifetimes.size()),
        pair_budget_(kPairBudget * (1 + (lifetimes.size() / 4096))) {
    std::vector<std::size_t> live;
    std::int64_t bytes = 0;
    for (const auto& [node, is_end, i] : events) {
      if (pair_count_ > pair_budget_ / 4) return;
      bytes += is_end ? -get_aligned_bytes(lifetimes[i]) : get_aligned_bytes(lifetimes[i]);
      peak_ = std::max(peak_, bytes);
      if (is_end) {
        std::erase(live, i);
        continue;
      }
      for (const std::size_t other : live) neighbors_[other].push_back(i);
      neighbors_[i] = live;
      pair_count_ += (2 * live.size()) + 1;
      live.push_back(i);
      order_.push_back(i);
    }
  }

  // Returns nothing if too many lifetimes overlap.
  std::optional<MemoryPlan> plan() {
    if (order_.size() != lifetimes_.size() || order_.empty()) return std::nullopt;
    std::optional<MemoryPlan> best;
    const std::size_t rounds = std::min<std::size_t>(kMaxRounds, pair_budget_ / pair_count_);
    for (std::size_t round = 0; round < rounds; ++round) {
      // Each failure raises the capacity, up to 1.2 times the peak.
      const auto slack = static_cast<std::int64_t>(static_cast<double>(peak_) * 0.2 * static_cast<double>(round) /
                                                   static_cast<double>(rounds));
      const std::int64_t capacity = peak_ + (slack / kAllocationAlignment * kAllocationAlignment);
      MemoryPlan plan = pack(capacity);
      std::vector<std::size_t> fitted;
      std::vector<std::size_t> next;
      for (const std::size_t i : order_) (get_end_offset(i, plan) > capacity ? next : fitted).push_back(i);
      next.insert(next.end(), fitted.begin(), fitted.end());
      order_ = std::move(next);
      if (!best || plan.block_bytes < best->block_bytes) best = std::move(plan);
      if (best->block_bytes[0] <= capacity) break;
    }
    return best;
  }

 private:
  static constexpr std::int64_t kUnallocated = -1;
  static constexpr std::size_t kNoEnd = SIZE_MAX;

  [[nodiscard]] std::int64_t get_end_offset(std::size_t i, const MemoryPlan& plan) const {
    return plan.allocations[i].offset + get_aligned_bytes(lifetimes_[i]);
  }

  [[nodiscard]] MemoryPlan pack(std::int64_t capacity) const {
    MemoryPlan plan{std::vector(lifetimes_.size(), Allocation{0, kUnallocated}), {0}};
    for (const std::size_t i : order_) {
      plan.allocations[i].offset = find_offset(i, plan, capacity);
      plan.block_bytes[0] = std::max(plan.block_bytes[0], get_end_offset(i, plan));
    }
    return plan;
  }

  // Chooses the smallest gap, and the side of it whose neighbor lives longer. A chain of nodes then alternates between
  // the two is_end of the block, which stay in the cache.
  [[nodiscard]] std::int64_t find_offset(std::size_t i, const MemoryPlan& plan, std::int64_t capacity) const {
    std::vector<std::tuple<std::int64_t, std::int64_t, std::size_t>> occupied{{capacity, capacity, kNoEnd}};
    for (const std::size_t other : neighbors_[i]) {
      const std::int64_t offset = plan.allocations[other].offset;
      if (offset != kUnallocated) occupied.emplace_back(offset, get_end_offset(other, plan), lifetimes_[other].last);
    }
    std::ranges::sort(occupied);
    const std::int64_t bytes = get_aligned_bytes(lifetimes_[i]);
    std::int64_t gap_begin = 0;
    std::size_t gap_begin_last_use = kNoEnd;
    std::int64_t smallest_gap = INT64_MAX;
    std::int64_t found = kUnallocated;
    for (const auto& [begin, end, last_use] : occupied) {
      if (begin - gap_begin >= bytes && begin - gap_begin < smallest_gap && begin <= capacity) {
        smallest_gap = begin - gap_begin;
        found = last_use > gap_begin_last_use ? begin - bytes : gap_begin;
      }
      if (end > gap_begin && end > begin) std::tie(gap_begin, gap_begin_last_use) = std::pair(end, last_use);
    }
    return found != kUnallocated ? found : gap_begin;
  }

  std::span<const Lifetime> lifetimes_;
  std::vector<std::vector<std::size_t>> neighbors_;
  std::vector<std::size_t> order_;
  std::size_t pair_budget_;
  std::size_t pair_count_ = 0;
  std::int64_t peak_ = 0;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, std::int64_t block_limit) {
  const Events events = make_events(lifetimes);
  MemoryPlan plan = plan_best_fit(lifetimes, events, block_limit);
  const std::int64_t bytes = std::reduce(plan.block_bytes.begin(), plan.block_bytes.end());
  std::optional<MemoryPlan> packed = Packer(lifetimes, events).plan();
  return packed && packed->block_bytes[0] <= std::min(bytes, block_limit) ? *std::move(packed) : std::move(plan);
}

}  // namespace tarn::graph

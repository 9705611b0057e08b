#include "benchmarks/timing/floor.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "core/arithmetic.h"

namespace tarn::bench {
namespace {

void run_part(FloorLoop loop, const Workload& workload, std::size_t part, std::size_t parts) {
  const auto share = [&](auto bytes) {
    const std::size_t lines = bytes.size() / kCacheLine;
    const std::size_t first = lines * part / parts;
    // Where there are fewer lines than threads, some are written twice.
    return std::pair(bytes.data() + (first * kCacheLine),
                     std::max<std::size_t>((lines * (part + 1) / parts) - first, 1));
  };
  const auto [input, input_lines] = share(workload.read_bytes());
  const auto [output, output_lines] = share(workload.written_bytes());
  loop(input, input_lines, output, output_lines);
}

// Threads that spin between calls, and sleep while another implementation is timed.
class SpinPool {
 public:
  SpinPool(const Workload& workload, int threads) : workload_(&workload), parts_(static_cast<std::size_t>(threads)) {
    for (std::size_t part = 1; part < parts_; ++part) workers_.emplace_back([this, part] { help(part); });
  }
  SpinPool(const SpinPool&) = delete;
  SpinPool& operator=(const SpinPool&) = delete;
  ~SpinPool() {
    start(nullptr);
    for (std::thread& helper : workers_) helper.join();
  }

  void run(FloorLoop loop) {
    start(loop);
    run_part(loop, *workload_, 0, parts_);
    for (unsigned spins = 1; finished_ != started_ * (parts_ - 1); ++spins) {
      if (spins % 65536 == 0) std::this_thread::yield();
    }
  }

 private:
  void start(FloorLoop loop) {
    loop_ = loop;
    ++started_;
    started_.notify_all();
  }

  void help(std::size_t part) {
    for (std::uint32_t seen = 0;; ++seen) {
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
      for (unsigned spins = 1; started_ == seen; ++spins) {
        if (spins % 4096 == 0 && std::chrono::steady_clock::now() > deadline) started_.wait(seen);
      }
      if (loop_ == nullptr) return;
      run_part(loop_, *workload_, part, parts_);
      ++finished_;
    }
  }

  alignas(kCacheLine) std::atomic<std::uint32_t> started_ = 0;
  FloorLoop loop_ = nullptr;
  const Workload* workload_;
  std::size_t parts_;
  std::vector<std::thread> workers_;
  alignas(kCacheLine) std::atomic<std::size_t> finished_ = 0;
};

}  // namespace

std::vector<Variant> make_floor_variants(const Loops& loops, const Workload& workload, int threads) {
  const auto pool = threads > 1 ? std::make_shared<SpinPool>(workload, threads) : nullptr;
  std::vector<Variant> variants;
  for (const FloorLoop loop : loops.floors) {
    const Run alone = std::bind_front(loop, workload.read_bytes().data(), workload.read_bytes().size() / kCacheLine,
                                      workload.written_bytes().data(), workload.written_bytes().size() / kCacheLine);
    variants.push_back(
        {"form " + std::to_string(variants.size()), pool ? Run([pool, loop] { pool->run(loop); }) : alone});
  }
  return variants;
}

}  // namespace tarn::bench

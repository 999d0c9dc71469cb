// Threads that start and end within one call, so a forked child inherits none.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "linalg/types.hpp"

namespace multipen {

// Sets the thread count and the poll for the work that this thread does while it lives.
// `poll` runs on this thread about every 50 ms with the units of work done, and throws to stop.
class Run {
 public:
  Run(int threads, std::function<void(Index)> poll);
  ~Run();
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

 private:
  friend void checkpoint(Index);
  friend void parallel_for(Index, const std::function<void(Index)>&);
  friend Index available_threads();

  int threads_;
  std::function<void(Index)> poll_;
  std::chrono::steady_clock::time_point next_poll_;
  std::atomic<Index> done_{0};
  std::atomic<bool> stopped_{false};
  Run* outer_;
};

// Counts finished work, and unwinds the calling task if the run was stopped.
void checkpoint(Index done = 0);

// Runs task(0) ... task(size - 1), and rethrows the first failure. Nested calls run in line.
void parallel_for(Index size, const std::function<void(Index)>& task);

// The same for tasks that take about this many multiplications in all. Threads cost too much to
// start for a few.
template <typename Task>
void parallel_for(Index size, double cost, Task task) {
  constexpr double kLeastThreadedCost = 3e7;
  if (cost >= kLeastThreadedCost) return parallel_for(size, task);
  for (Index i = 0; i < size; ++i) task(i);
}

Index available_threads();

// Makes parts in parallel and merges them in order: sums do not depend on the thread count.
// fill(i, part) is given an earlier part, whose memory it may reuse.
template <typename Part, typename Fill, typename Merge>
void parallel_merge_in_place(Index size, Fill fill, Merge merge) {
  const Index wave = available_threads();
  std::vector<Part> parts(wave);
  for (Index first = 0; first < size; first += wave) {
    const Index made = std::min(wave, size - first);
    parallel_for(made, [&](Index i) { fill(first + i, parts[i]); });
    for (Index i = 0; i < made; ++i) merge(first + i, parts[i]);
  }
}

// The same, with parts that make(i) returns.
template <typename Make, typename Merge>
void parallel_merge(Index size, Make make, Merge merge) {
  using Part = decltype(make(0));
  parallel_merge_in_place<Part>(size, [&](Index i, Part& part) { part = make(i); }, merge);
}

}  // namespace multipen

#include "runtime/parallel.hpp"

#include <future>
#include <mutex>

namespace multipen {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

struct Stopped : std::exception {};

thread_local Run* current = nullptr;
thread_local bool is_worker = false;
thread_local bool in_task = false;

}  // namespace

Run::Run(int threads, std::function<void(Index)> poll)
    : threads_(threads),
      poll_(std::move(poll)),
      next_poll_(std::chrono::steady_clock::now() + kPollInterval),
      outer_(current) {
  current = this;
}

Run::~Run() { current = outer_; }

Index available_threads() { return current == nullptr || in_task ? 1 : current->threads_; }

void checkpoint(Index done) {
  if (current == nullptr) return;
  if (done != 0) current->done_ += done;
  if (current->stopped_) throw Stopped();
  if (is_worker) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < current->next_poll_) return;
  current->next_poll_ = now + kPollInterval;
  current->poll_(current->done_);
}

void parallel_for(Index size, const std::function<void(Index)>& task) {
  const Index threads = std::min(available_threads(), size);
  std::atomic<Index> next{0};
  const auto drain = [&] {
    for (Index i = next++; i < size; i = next++) {
      checkpoint();
      task(i);
    }
  };
  if (threads <= 1) {
    drain();
    return;
  }

  Run* const run = current;
  std::exception_ptr failure;
  const auto guarded = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      if (!run->stopped_.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::future<void>> workers;
  for (Index t = 1; t < threads; ++t) {
    workers.push_back(std::async(std::launch::async, [&] {
      current = run;
      is_worker = in_task = true;
      guarded(drain);
    }));
  }
  in_task = true;
  guarded(drain);
  in_task = false;
  for (const auto& worker : workers) {
    while (worker.wait_for(kPollInterval / 2) != std::future_status::ready) {
      guarded([] { checkpoint(); });
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace multipen

#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace pulsecomp::backend {

/// Numbered pieces of work that any thread may claim.
class Task {
public:
    /// Takes the piece and the worker, which is 0 for the submitting thread. It must not throw.
    using Body = std::function<void(std::size_t, std::size_t)>;

    Task(std::size_t pieces, Body body) : pieces_(pieces), body_(std::move(body)) {}

    /// Runs one piece, or returns false if all are claimed.
    bool run_one(std::size_t worker);
    /// Skips the pieces that nobody has claimed.
    void cancel();
    bool done() const { return finished_.load(std::memory_order_acquire) == pieces_; }
    bool claimed() const { return next_.load(std::memory_order_relaxed) >= pieces_; }
    /// Runs what is left on this thread, and waits for the pieces that others hold.
    void finish();

private:
    void count_finished(std::size_t pieces);

    std::size_t pieces_;
    Body body_;
    std::atomic<std::size_t> next_{0};
    std::atomic<std::size_t> finished_{0};
};

/// Threads that help with tasks, oldest first. OpenMP cannot do this job: a block's batches must
/// go on running between calls to work(), and the pool must survive Python's fork().
class ThreadPool {
public:
    /// The process's pool for jobs of `threads` threads, the submitting one included.
    static ThreadPool& shared(std::size_t threads);

    /// The submitter must take part with run_one() or finish(): there may be no other thread.
    std::shared_ptr<Task> submit(std::size_t pieces, Task::Body body);

    void run(std::size_t pieces, Task::Body body) { submit(pieces, std::move(body))->finish(); }

private:
    explicit ThreadPool(std::size_t threads) : threads_(threads) {}
    void serve(std::size_t worker);
    std::shared_ptr<Task> take();

    std::size_t threads_;
    std::size_t started_ = 1;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<std::shared_ptr<Task>> tasks_;
    std::atomic<std::size_t> submitted_{0};
};

} // namespace pulsecomp::backend

#include "device/thread_pool.h"

#include "device/spin.h"

#include <pthread.h>
#include <sched.h>

#include <map>
#include <system_error>
#include <thread>

namespace pulsecomp::backend {
namespace {

/// Pools last as long as the process, so that exit never waits for a thread.
struct Pools {
    std::mutex mutex;
    std::map<std::size_t, ThreadPool*> by_size;
};

Pools*& pools() {
    static Pools* current = [] {
        // A forked child has none of the threads, so it starts afresh.
        pthread_atfork(nullptr, nullptr, [] { pools() = new Pools; });
        return new Pools;
    }();
    return current;
}

} // namespace

bool Task::run_one(std::size_t worker) {
    const std::size_t piece = claimed() ? pieces_ : next_.fetch_add(1, std::memory_order_relaxed);
    if (piece >= pieces_) {
        return false;
    }
    body_(piece, worker);
    count_finished(1);
    return true;
}

void Task::cancel() {
    const std::size_t next = next_.fetch_add(pieces_, std::memory_order_relaxed);
    if (next < pieces_) {
        count_finished(pieces_ - next);
    }
}

void Task::count_finished(std::size_t pieces) {
    if (finished_.fetch_add(pieces, std::memory_order_acq_rel) + pieces == pieces_) {
        finished_.notify_all();
    }
}

void Task::finish() {
    while (run_one(0)) {
    }
    if (done() || spin_until([this] { return done(); })) {
        return;
    }
    for (std::size_t seen = 0; (seen = finished_.load(std::memory_order_acquire)) != pieces_;) {
        finished_.wait(seen);
    }
}

ThreadPool& ThreadPool::shared(std::size_t threads) {
    const std::lock_guard lock(pools()->mutex);
    ThreadPool*& pool = pools()->by_size[threads];
    if (pool == nullptr) {
        pool = new ThreadPool(threads);
    }
    return *pool;
}

std::shared_ptr<Task> ThreadPool::submit(std::size_t pieces, Task::Body body) {
    auto task = std::make_shared<Task>(pieces, std::move(body));
    if (threads_ == 1) {
        return task;
    }
    {
        const std::lock_guard lock(mutex_);
        try {
            for (; started_ < threads_; ++started_) {
                std::thread(&ThreadPool::serve, this, started_).detach();
            }
        } catch (const std::system_error&) {
            started_ = threads_; // The host allows no more threads; those we have will do.
        }
        std::erase_if(tasks_, [](const auto& queued) { return queued->claimed(); });
        tasks_.push_back(task);
        submitted_.fetch_add(1, std::memory_order_relaxed);
    }
    if (pieces >= threads_) {
        wake_.notify_all();
    } else {
        for (std::size_t i = 0; i < pieces; ++i) {
            wake_.notify_one();
        }
    }
    return task;
}

std::shared_ptr<Task> ThreadPool::take() {
    std::unique_lock lock(mutex_);
    for (;;) {
        while (!tasks_.empty() && tasks_.front()->claimed()) {
            tasks_.pop_front();
        }
        if (!tasks_.empty()) {
            return tasks_.front();
        }
        const auto more = [this, seen = submitted_.load()] { return submitted_.load() != seen; };
        lock.unlock();
        spin_until(more);
        lock.lock();
        wake_.wait(lock, more);
    }
}

void ThreadPool::serve(std::size_t worker) {
    pthread_setname_np(pthread_self(), "pulsecomp");
    for (;;) {
        const auto task = take();
        while (task->run_one(worker)) {
        }
    }
}

std::size_t cpu::thread_count(std::size_t asked) {
    if (asked != 0) {
        return asked;
    }
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0
               ? static_cast<std::size_t>(CPU_COUNT(&cores))
               : std::max(1U, std::thread::hardware_concurrency());
}

} // namespace pulsecomp::backend

#pragma once

#include "device/stage.h"
#include "device/thread_pool.h"

namespace pulsecomp::backend::cpu {

/// A stage whose batches are tasks for the thread pool. A derived class's destructor must call
/// drop_all(), since the tasks use its members.
class TaskStage : public Stage {
public:
    Progress advance(std::size_t slot) final {
        return tasks_[slot]->done() ? Progress::done : Progress::computing;
    }

    void wait(std::size_t slot, Seconds /*age*/) final {
        for (std::size_t i = 0; i < tasks_.size(); ++i) {
            const auto& task = tasks_[(slot + i) % tasks_.size()];
            if (task && task->run_one(0)) {
                return;
            }
        }
        tasks_[slot]->finish();
    }

    bool abandon(Seconds /*patience*/) noexcept final {
        drop_all();
        return true;
    }

    bool recover() final { return true; }

protected:
    TaskStage(std::size_t slots, std::size_t threads) : threads_(threads), tasks_(slots) {}

    /// With `alone`, no other thread is woken to help.
    void start(std::size_t slot, std::size_t pieces, bool alone, Task::Body body) {
        tasks_[slot] = ThreadPool::shared(alone ? 1 : threads_).submit(pieces, std::move(body));
    }

    void drop_all() noexcept {
        for (const auto& task : tasks_) {
            if (task) {
                task->cancel();
                task->finish();
            }
        }
    }

private:
    std::size_t threads_;
    std::vector<std::shared_ptr<Task>> tasks_;
};

} // namespace pulsecomp::backend::cpu

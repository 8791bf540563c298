#pragma once

#include "device/cuda/capture.h"
#include "device/cuda/card.h"
#include "device/cuda/queue.h"

namespace pulsecomp::backend::cuda {

/// Runs calls that share scratch memory on whichever streams their callers bring, one after
/// another. Its card must be current in every call but the destructor.
class CallerStreams {
public:
    explicit CallerStreams(int device) : device_(device) {}
    CallerStreams(const CallerStreams&) = delete;
    CallerStreams& operator=(const CallerStreams&) = delete;

    /// Declare it after the memory that the calls use: our stream stands in for the caller's, so
    /// that the memory outlives their work.
    ~CallerStreams() {
        try {
            const CardScope scope(device_);
            latest_.precede(own_.get(), "kernel");
        } catch (const DeviceError&) {
            // A dead GPU runs nothing more.
        }
        own_.abandon();
    }

    const Stream& own() const { return own_; }

    /// Calls `enqueue(queue)`. The caller need not wait, so a call's proof is read by the first
    /// that finds it finished. A stream that is being captured is refused, with nothing changed.
    template <class Enqueue>
    void run(void* stream, Enqueue enqueue) {
        const auto next = static_cast<cudaStream_t>(stream);
        refuse_capture(next);
        if (latest_.happened("an earlier call's kernel")) {
            proof_.verify("an earlier call's kernel");
        } else if (next != stream_ || next == cudaStreamPerThread) {
            latest_.precede(next, "kernel");
        }
        stream_ = next;
        enqueue(Queue{next, proof_});
        latest_.record(next, "kernel");
    }

    /// Waits for the last call, and checks its proof.
    void finish() const {
        check(cudaStreamSynchronize(stream_), "kernel");
        proof_.verify();
    }

private:
    int device_;
    Stream own_;
    Event latest_;
    Proof proof_;
    cudaStream_t stream_ = nullptr;
};

} // namespace pulsecomp::backend::cuda

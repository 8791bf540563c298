#pragma once

#include <pulsecomp/limits.h>

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <new>

namespace pulsecomp::python {

/// Memory for a large result, which goes to the next result once NumPy has let go of it. Fresh
/// pages cost more to fault in than compressing into them does. The GIL guards it.
class RecycledPages {
public:
    explicit RecycledPages(std::size_t bytes) : block_(take(bytes)) {}
    RecycledPages(const RecycledPages&) = delete;
    RecycledPages& operator=(const RecycledPages&) = delete;
    ~RecycledPages() { give_back(block_); }

    unsigned char* data() const { return static_cast<unsigned char*>(block_.memory); }
    std::size_t size() const { return block_.bytes; }

private:
    struct Block {
        void* memory;
        std::size_t bytes;
    };

    static constexpr std::size_t most_kept = std::size_t{512} << 20;
    static constexpr std::size_t most_blocks = 4;

    static Block take(std::size_t bytes) {
        if (const auto found = std::ranges::find(spare_, bytes, &Block::bytes);
            found != spare_.end()) {
            const Block block = *found;
            spare_.erase(found);
            spare_bytes_ -= bytes;
            return block;
        }
        check_host_memory("the result", bytes);
        void* memory =
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) {
            throw std::bad_alloc();
        }
        madvise(memory, bytes, MADV_HUGEPAGE);
        return {memory, bytes};
    }

    static void give_back(Block block) {
        if (block.bytes > most_kept) {
            munmap(block.memory, block.bytes);
            return;
        }
        spare_.push_front(block);
        spare_bytes_ += block.bytes;
        for (; spare_.size() > most_blocks || spare_bytes_ > most_kept; spare_.pop_back()) {
            munmap(spare_.back().memory, spare_.back().bytes);
            spare_bytes_ -= spare_.back().bytes;
        }
    }

    static inline std::deque<Block>& spare_ = *new std::deque<Block>;
    static inline std::size_t spare_bytes_ = 0;

    Block block_;
};

} // namespace pulsecomp::python

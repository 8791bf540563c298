#pragma once

// How data crosses the seam between the runtime and the hardware: an operation declares its ports,
// and each batch says where the data of each port lies.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace pulsecomp::backend {

/// Steps that use the same name share that port's data. `ops/ports.h` lists the names.
struct PortName {
    std::size_t index;
    const char* text;
};

inline constexpr std::size_t most_port_names = 8;

/// One kind of data that an operation reads or writes, and the most of it that a batch holds.
struct Port {
    enum class Role {
        input,           ///< The caller's memory, which is copied to a GPU.
        table,           ///< A small input that a batch may leave out. A GPU reads it in place.
        output,          ///< The caller's memory, which is copied from a GPU.
        optional_output, ///< The same, but if a batch leaves it out it stays on the device.
        internal,        ///< Passes from one step to the next, and never leaves the device.
        report,          ///< A small result in the stage's own host memory.
    };

    PortName name;
    Role role;
    std::size_t value_bytes;
    std::size_t values;
    /// For an input, the most values in Rows::head.
    std::size_t head_values = 0;

    std::size_t bytes() const { return values * value_bytes; }
    bool is_output() const { return role == Role::output || role == Role::optional_output; }
};

/// Where a batch has the data of one port: in each of its `parts`, `count` rows of `length` values,
/// which begin `stride` values apart. A part is a channel or a piece of the output. The rows of an
/// output or a table lie back to back.
struct Rows {
    std::vector<void*> parts; ///< Empty if the batch leaves the port out.
    std::size_t count = 1;
    std::size_t length = 0;
    std::size_t stride = 0;

    /// The first `head_length` values of a single row come from here, `[part][value]`, and the rest
    /// from `parts`. A stream's past samples arrive this way.
    std::vector<std::byte> head;
    std::size_t head_length = 0;

    /// The stage's own memory for a port that has no parts. It starts as zeros, and is set when the
    /// batch is submitted.
    void* own = nullptr;
    std::vector<std::byte> storage; ///< Holds a table that was made for this batch.

    template <class T = std::byte>
    T* data(std::size_t part = 0) const {
        return static_cast<T*>(parts.empty() ? own : parts[part]);
    }
    std::size_t values() const { return parts.size() * count * length; }

    void set_dense(std::size_t rows, std::size_t values_in_row) {
        count = rows;
        length = stride = values_in_row;
    }
    /// Adds a part that begins `offset` bytes after `memory`. No stage writes to an input.
    void add_part(const void* memory, std::size_t offset = 0) {
        parts.push_back(static_cast<std::byte*>(const_cast<void*>(memory)) + offset);
    }
    /// Makes this a table in `storage`, and returns its first value.
    template <class T>
    T* make_table(std::size_t rows, std::size_t values_in_row) {
        set_dense(rows, values_in_row);
        storage.resize(rows * values_in_row * sizeof(T));
        parts.assign(1, storage.data());
        return data<T>();
    }
};

/// Where a batch lies in the whole job. Only the steps read it.
struct BatchPosition {
    std::size_t first_channel = 0;
    std::uint64_t first_pulse = 0;
    /// The batch gives `bins` outputs for each input row, of which the first begins at this sample.
    std::int64_t start = 0;
    std::size_t bins = 0;
    /// Input rows that are known to be worthless, in order. Their results count as zeros.
    std::vector<std::size_t> discarded = {};
};

/// One unit of work. It must stay unchanged from its submission until it is done or abandoned.
struct Batch : BatchPosition {
    std::array<Rows, most_port_names> ports;
    /// Its inputs and outputs lie in memory that cuda::page_lock() took.
    bool locked = false;
    /// They lie on a GPU, and a step may wait for the caller's stream.
    bool on_card = false;
    /// Set by the stage to a number above 0 that none of its earlier batches had. Steps use it to
    /// mark things in memory that nobody clears.
    std::uint64_t serial = 0;

    Rows& operator[](PortName name) { return ports[name.index]; }
    const Rows& operator[](PortName name) const { return ports[name.index]; }

    /// Leaves every port out, ready for the next description. It keeps what memory it has.
    void clear() {
        discarded.clear();
        for (Rows& rows : ports) {
            rows.parts.clear();
            rows.head_length = 0;
        }
    }
};

} // namespace pulsecomp::backend

#pragma once

#include "io/datatype.h"
#include "io/source.h"

#include <memory>
#include <vector>

struct _mat_t;
struct matvar_t;

namespace pulsecomp::io {

struct MatVariable {
    std::string name;
    std::string kind; ///< MATLAB's name for its class.
    std::vector<std::size_t> dimensions;
    std::optional<Datatype> datatype; ///< Only a full numeric array has one.
};

/// A MAT-file of version 5 to 7.3, through matio, whose faults become a RecordingError.
class MatFile {
public:
    /// `source` is the unread file at `path`.
    MatFile(FileSource& source, const std::filesystem::path& path);
    ~MatFile();
    MatFile(const MatFile&) = delete;
    MatFile& operator=(const MatFile&) = delete;

    /// Whether read() may be asked for less than a whole variable.
    bool reads_parts() const;

    std::vector<MatVariable> variables();
    /// Makes it the one that read() reads.
    void select(const MatVariable& variable);

    /// Reads a block of the variable, `count` long from `start` on each axis, with the first axis
    /// changing fastest. A real variable leaves `imaginary` alone.
    void read(std::vector<int> start, std::vector<int> count, void* real, void* imaginary);

private:
    std::unique_ptr<_mat_t, int (*)(_mat_t*)> file_;
    std::unique_ptr<matvar_t, void (*)(matvar_t*)> selected_;
};

} // namespace pulsecomp::io

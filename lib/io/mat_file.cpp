#include "io/mat_file.h"

#include "io/layout.h"
#include "io/little_endian.h"
#include "io/signature.h"

#include <fmt/core.h>
#include <matio.h>

#include <bit>
#include <map>
#include <mutex>

namespace pulsecomp::io {
namespace {

/// One turn at matio. It tells of many faults only through a log that the whole process shares,
/// and HDF5 below it is not always built for threads.
class MatioTurn {
public:
    MatioTurn() : lock_(mutex) {
        first_fault.clear();
        Mat_LogInitFunc("pulsecomp", [](int level, char* message) {
            if (level <= (MATIO_LOG_LEVEL_WARNING) && first_fault.empty()) {
                first_fault = message;
            }
        });
    }

    bool complained() const { return !first_fault.empty(); }

    [[noreturn]] void fail() const {
        const std::string reason = first_fault.substr(0, first_fault.find('\n'));
        throw RecordingError(fmt::format("it is cut off or damaged{}; copy or save it again",
                                         complained() ? " (" + excerpt(reason) + ")" : ""));
    }

private:
    static inline std::mutex mutex;
    static inline std::string first_fault;

    std::lock_guard<std::mutex> lock_;
};

/// Before version 7.3 a file is a row of elements, each led by its type and size. Where one is cut
/// off, matio makes up zeros.
void check_elements_are_whole(FileSource& source, bool big_endian) {
    std::uint64_t offset = 128;
    while (offset + 8 <= *source.size()) {
        const auto size = little_endian<std::uint32_t>(source.peek(8, offset), 4);
        if (size == 0) {
            return;
        }
        offset += std::uint64_t{8} + (big_endian ? std::byteswap(size) : size);
    }
    if (offset > *source.size()) {
        throw RecordingError(fmt::format("it is cut off after {} of at least {} bytes; copy or "
                                         "save it again",
                                         *source.size(), offset));
    }
}

/// matio misreads the classes that Python's hdf5storage writes. HDF5 converts any number to double,
/// but only a complex array is sure to hold numbers, and no integers that should be scaled.
matvar_t* with_class_restored(matvar_t* info) {
    if (info != nullptr && info->class_type == MAT_C_EMPTY && info->isComplex != 0) {
        info->class_type = MAT_C_DOUBLE;
        info->data_type = MAT_T_DOUBLE;
    }
    return info;
}

MatVariable describe_variable(const matvar_t& info) {
    static const std::map<matio_classes, std::pair<const char*, const char*>> classes = {
        {MAT_C_DOUBLE, {"double", "rf64"}}, {MAT_C_SINGLE, {"single", "rf32"}},
        {MAT_C_INT8, {"int8", "ri8"}},      {MAT_C_UINT8, {"uint8", "ru8"}},
        {MAT_C_INT16, {"int16", "ri16"}},   {MAT_C_UINT16, {"uint16", "ru16"}},
        {MAT_C_INT32, {"int32", "ri32"}},   {MAT_C_UINT32, {"uint32", "ru32"}},
        {MAT_C_INT64, {"int64", "ri64"}},   {MAT_C_UINT64, {"uint64", "ru64"}},
        {MAT_C_CELL, {"cell", ""}},         {MAT_C_STRUCT, {"struct", ""}},
        {MAT_C_CHAR, {"char", ""}},         {MAT_C_SPARSE, {"sparse", ""}}};
    const auto found = classes.find(info.class_type);
    const auto [kind, datatype] = info.isLogical != 0      ? std::pair("logical", "")
                                  : found == classes.end() ? std::pair("unknown", "")
                                                           : found->second;
    MatVariable variable{info.name, kind, {}, Datatype::parse(datatype)};
    if (info.dims != nullptr) {
        variable.dimensions.assign(info.dims, info.dims + info.rank);
    }
    if (variable.datatype) {
        variable.datatype->complex = info.isComplex != 0;
    }
    return variable;
}

} // namespace

MatFile::MatFile(FileSource& source, const std::filesystem::path& path)
    : file_(nullptr, Mat_Close), selected_(nullptr, Mat_VarFree) {
    if (!source.size()) {
        throw RecordingError("a MAT-file cannot be read from a pipe; save it to a file");
    }
    const std::string head(source.peek(signature_bytes));
    if (!has_mat_signature(head)) {
        throw RecordingError("it is not a MAT-file of version 5 or later; in MATLAB or Octave, "
                             "save it with save -v7");
    }
    if (head[125] != 2) {
        check_elements_are_whole(source, head[126] == 'M');
    }
    const MatioTurn turn;
    decltype(file_) opened(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close);
    if (!opened || turn.complained()) {
        turn.fail();
    }
    file_ = std::move(opened);
}

MatFile::~MatFile() {
    const MatioTurn turn;
    selected_.reset();
    file_.reset();
}

bool MatFile::reads_parts() const {
    // In older files matio would inflate from the start for each part, or if they are not
    // compressed, return the wrong part of a row.
    return Mat_GetVersion(file_.get()) == MAT_FT_MAT73;
}

std::vector<MatVariable> MatFile::variables() {
    const MatioTurn turn;
    std::vector<MatVariable> variables;
    Mat_Rewind(file_.get());
    while (const decltype(selected_) info{Mat_VarReadNextInfo(file_.get()), Mat_VarFree}) {
        // MATLAB keeps the insides of objects in a variable with no name.
        if (info->name != nullptr && info->name[0] != '\0') {
            variables.push_back(describe_variable(*with_class_restored(info.get())));
        }
    }
    // matio complains of classes that it does not know, which does the other variables no harm.
    if (variables.empty() && turn.complained()) {
        turn.fail();
    }
    return variables;
}

void MatFile::select(const MatVariable& variable) {
    const MatioTurn turn;
    selected_.reset(with_class_restored(Mat_VarReadInfo(file_.get(), variable.name.c_str())));
    if (!selected_) {
        turn.fail();
    }
}

void MatFile::read(std::vector<int> start, std::vector<int> count, void* real, void* imaginary) {
    const MatioTurn turn;
    std::vector<int> stride(start.size(), 1);
    mat_complex_split_t parts{real, imaginary};
    if (Mat_VarReadData(file_.get(), selected_.get(), selected_->isComplex != 0 ? &parts : real,
                        start.data(), stride.data(), count.data()) != 0 ||
        turn.complained()) {
        turn.fail();
    }
}

} // namespace pulsecomp::io

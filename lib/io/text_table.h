#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace pulsecomp::io {

/// The cells of a text or CSV file, without its titles, comments and empty rows and columns.
/// They point into the text.
struct TextTable {
    std::vector<std::string_view> names;       ///< From the line above the numbers; may be empty.
    std::vector<std::string_view> above_names; ///< From the line above that.
    std::vector<std::string_view> cells;       ///< `[rows][columns]`.
    std::vector<std::size_t> lines;            ///< Where each row stands in the file, from 1.
    std::size_t columns = 0;
    char delimiter = ' ';

    std::size_t rows() const { return lines.size(); }
    std::string_view at(std::size_t row, std::size_t column) const {
        return cells[row * columns + column];
    }
};

TextTable split_table(std::string_view text);

} // namespace pulsecomp::io

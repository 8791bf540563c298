#include "io/text_table.h"

#include "io/layout.h"
#include "io/text_number.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace pulsecomp::io {
namespace {

constexpr std::size_t max_cells = 4 * max_reference_length;
constexpr std::string_view padding = " \t\"'[]";
constexpr std::string_view padding_and_delimiters = " \t\"'[],;|";

std::string_view trimmed(std::string_view text, std::string_view unwanted = padding) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(unwanted)));
    return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

/// Calls `visit(line, number)` on each line that holds more than padding and delimiters.
template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
    for (std::size_t number = 1; !text.empty(); ++number) {
        const auto end = static_cast<std::size_t>(
            std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) -
            text.begin());
        if (!trimmed(text.substr(0, end), padding_and_delimiters).empty()) {
            visit(text.substr(0, end), number);
        }
        text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
    }
}

/// A spreadsheet's "#N/A" and "####" are missing values, which must not pass for comments.
bool is_comment(std::string_view line) {
    line = trimmed(line);
    return line.starts_with('%') || line.starts_with("# ") || line == "#";
}

/// Whether the cell is meant as a number, be it well formed or not. A title may begin with a digit,
/// but has a word in it.
bool is_data_cell(std::string_view cell) {
    const std::string lower = lower_case(trimmed(cell));
    for (const std::string_view missing : {"nan", "inf", "na", "n/a", "null", "j", "-j", "-i"}) {
        if (lower.substr(0, lower.find_first_of(" +")) == missing) {
            return true;
        }
    }
    const auto is_letter = [](char c, bool) { return c >= 'a' && c <= 'z'; };
    const bool has_word =
        std::search_n(lower.begin(), lower.end(), 3, true, is_letter) != lower.end();
    const bool has_digit = lower.find_first_of("0123456789") != std::string::npos;
    return lower == "#n/a" ||
           (lower.starts_with('#') && lower.find_first_of("!?") == lower.size() - 1) ||
           (has_digit && !has_word && lower.find_first_of("0123456789+-.(") == 0);
}

/// A line of titles or column names has no cell that is meant as a number.
bool is_data(std::string_view line) {
    for (std::string_view rest = is_comment(line) ? "" : line; !rest.empty();) {
        const std::size_t end = std::min(rest.size(), rest.find_first_of(",;|\t"));
        if (is_data_cell(rest.substr(0, end))) {
            return true;
        }
        rest.remove_prefix(std::min(rest.size(), end + 1));
    }
    return false;
}

char find_delimiter(std::string_view text) {
    std::string seen;
    for_each_line(text, [&](std::string_view line, std::size_t) {
        if (!is_data(line)) {
            return;
        }
        bool quoted = false;
        line = trimmed(line, " \t");
        for (std::size_t i = 0; i < line.size(); ++i) {
            const char c = line[i];
            quoted ^= c == '"';
            // A tab after a comma is padding, and a semicolon after a bracket ends a statement.
            const bool idle = i > 0 && ((c == '\t' && line[i - 1] == ',') || line[i - 1] == ']');
            if (!quoted && !idle && (c == ';' || c == '\t' || c == '|' || c == ',') &&
                !seen.contains(c)) {
                seen += c;
            }
        }
    });
    for (const char delimiter : {';', '|', '\t', ','}) {
        if (seen.contains(delimiter)) {
            return delimiter;
        }
    }
    return ' ';
}

/// The length of the cell that `line` begins with.
std::size_t cell_length(std::string_view line, char delimiter) {
    std::size_t i = 0;
    if (delimiter == ' ') {
        // The spaces in "1 + 2i" do not end it.
        i = parse_leading_number(line).value_or(TextNumber()).length;
    }
    for (bool quoted = false; i < line.size() && (quoted || line[i] != delimiter); ++i) {
        quoted ^= line[i] == '"';
    }
    return i;
}

/// Appends the line's cells, but for empty ones at its end, and returns how many.
std::size_t split_line(std::string_view line, char delimiter,
                       std::vector<std::string_view>& cells) {
    const std::size_t first = cells.size();
    if (line.ends_with("];")) {
        line.remove_suffix(2);
    }
    while (!line.empty()) {
        if (delimiter == ' ') {
            line = trimmed(line, " \t[]");
        }
        if (cells.size() >= max_cells) {
            throw RecordingError(fmt::format("it has over {} cells", max_cells));
        }
        const std::size_t length = cell_length(line, delimiter);
        cells.push_back(trimmed(line.substr(0, length)));
        line.remove_prefix(std::min(line.size(), length + 1));
    }
    while (cells.size() > first && cells.back().empty()) {
        cells.pop_back();
    }
    return cells.size() - first;
}

void drop_empty_columns(TextTable& table) {
    std::vector<bool> used(table.columns);
    for (std::size_t i = 0; i < table.cells.size(); ++i) {
        used[i % table.columns] = used[i % table.columns] || !table.cells[i].empty();
    }
    for (auto* const cells : {&table.cells, &table.names, &table.above_names}) {
        if (cells->size() % table.columns == 0) {
            std::size_t kept = 0;
            for (std::size_t i = 0; i < cells->size(); ++i) {
                (*cells)[kept] = (*cells)[i];
                kept += used[i % table.columns] ? 1 : 0;
            }
            cells->resize(kept);
        }
    }
    table.columns = static_cast<std::size_t>(std::ranges::count(used, true));
}

} // namespace

TextTable split_table(std::string_view text) {
    TextTable table;
    table.delimiter = find_delimiter(text);
    std::string_view heading;
    std::string_view above_heading;
    for_each_line(text, [&](std::string_view line, std::size_t number) {
        if (table.lines.empty() && !is_data(line)) {
            // NumPy's savetxt writes its header as a comment.
            line.remove_prefix(std::min(line.size(), line.find_first_not_of("#% ")));
            above_heading = std::exchange(heading, line);
        } else if (!is_comment(line)) {
            std::size_t width = split_line(line, table.delimiter, table.cells);
            // Cells at a line's end may be empty, so long as their delimiters are there.
            const auto marked =
                static_cast<std::size_t>(std::ranges::count(line, table.delimiter)) + 1;
            if (table.delimiter != ' ' && width < table.columns && table.columns <= marked) {
                table.cells.resize(table.cells.size() + table.columns - width);
                width = table.columns;
            }
            if (!table.lines.empty() && width != table.columns) {
                throw RecordingError(fmt::format(
                    "line {}, {}, has {} values, but line {} has {}{}", number, excerpt(line),
                    width, table.lines.front(), table.columns,
                    table.delimiter == ',' ? "; if a comma marks decimals, use a point" : ""));
            }
            table.columns = width;
            table.lines.push_back(number);
        }
    });
    if (table.columns == 0) {
        throw RecordingError("it holds no numbers");
    }
    split_line(heading, table.delimiter, table.names);
    split_line(above_heading, table.delimiter, table.above_names);
    drop_empty_columns(table);
    return table;
}

} // namespace pulsecomp::io

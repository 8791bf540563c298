// Samples as NumPy, MATLAB, pandas or a spreadsheet saves them. Where a table could be read in
// two ways, it is refused.
#include "io/layout.h"
#include "io/text_number.h"
#include "io/text_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace pulsecomp::io {
namespace {

constexpr std::string_view name_the_columns = "name the columns in a first line, such as 'i,q'";

enum class Role { real, imaginary, index, remarks, unknown };

Role role_of(std::string_view name) {
    static const std::set<std::string> real = {"i", "re", "real", "inphase", "in"};
    static const std::set<std::string> imaginary = {"q",         "im",         "imag",
                                                    "imaginary", "quadrature", "quad"};
    static const std::set<std::string> index = {"",       "n",       "k",      "t",   "time",
                                                "index",  "idx",     "id",     "row", "chip",
                                                "sample", "unnamed", "number", "no"};
    // The first word decides: "Real part", "I (V)", "time_s".
    std::string word = lower_case(name);
    word.resize(std::min(word.size(), word.find_first_not_of("abcdefghijklmnopqrstuvwxyz")));
    if (real.contains(word)) {
        return Role::real;
    }
    if (imaginary.contains(word)) {
        return Role::imaginary;
    }
    return index.contains(word) && (!word.empty() || name.empty() || name == "#") ? Role::index
                                                                                  : Role::unknown;
}

bool is_digits(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether "12,345" could as well be twelve thousand.
bool could_group_thousands(std::string_view cell, char mark) {
    cell.remove_prefix(cell.starts_with('-') ? 1 : 0);
    const std::size_t at = cell.find(mark);
    return at <= 3 && cell[0] != '0' && is_digits(cell.substr(0, at)) && cell.size() == at + 4 &&
           is_digits(cell.substr(at + 1));
}

class SampleTable {
public:
    explicit SampleTable(std::string_view text) : table_(split_table(text)) {
        take_pandas_header();
        pass_over_units();
        const auto any_has = [&](char c) {
            return std::ranges::any_of(table_.cells,
                                       [c](std::string_view cell) { return cell.contains(c); });
        };
        has_points_ = any_has('.');
        // Semicolons come from the countries that group thousands with points.
        if (has_points_ ? table_.delimiter == ';' : any_has(',')) {
            refuse_grouped_thousands(has_points_ ? '.' : ',');
        }
    }

    /// Whether samples() met a complex number, or a column of imaginary parts.
    bool complex() const { return complex_; }

    /// Two floats for each sample if complex(), and otherwise one.
    std::vector<float> samples() {
        std::vector<float> values;
        const auto add = [&](std::complex<double> value) {
            values.insert(values.end(),
                          {static_cast<float>(value.real()), static_cast<float>(value.imag())});
        };
        const std::vector<std::size_t> columns = choose_columns();
        complex_ = columns.size() == 2;
        for (std::size_t row = 0; row < table_.rows(); ++row) {
            if (columns.empty()) {
                for (std::size_t column = 0; column < table_.columns; ++column) {
                    add(number(row, column));
                }
            } else if (columns.size() == 1) {
                add(number(row, columns[0]));
            } else {
                add({real_number(row, columns[0]), real_number(row, columns[1])});
            }
        }
        if (!complex_) {
            for (std::size_t i = 0; i < values.size() / 2; ++i) {
                values[i] = values[2 * i];
            }
            values.resize(values.size() / 2);
        }
        return values;
    }

private:
    [[noreturn]] void refuse(std::size_t row, std::string_view cell, std::string_view why) const {
        throw RecordingError(fmt::format("line {}: {} {}", table_.lines[row], excerpt(cell), why));
    }

    /// pandas numbers the columns that have no names: ",0,1" above rows that begin with an index.
    void take_pandas_header() {
        if (table_.rows() > 1 && table_.columns > 1 && table_.at(0, 0).empty() &&
            table_.at(0, 1) == "0" && table_.at(1, 0) == "0") {
            table_.names = {"", "re", "im"};
            table_.names.resize(std::min<std::size_t>(table_.columns, 3));
            table_.cells.erase(table_.cells.begin(),
                               table_.cells.begin() + static_cast<std::ptrdiff_t>(table_.columns));
            table_.lines.erase(table_.lines.begin());
        }
    }

    /// An instrument may put a row such as "s,V" or "(ms),(mV)" under its columns' names.
    void pass_over_units() {
        const auto is_unit = [](std::string_view cell) {
            return role_of(cell) == Role::unknown && (cell.size() <= 2 || cell.starts_with('('));
        };
        const auto is_known = [](std::string_view name) { return role_of(name) != Role::unknown; };
        if (table_.above_names.size() == table_.columns &&
            std::ranges::all_of(table_.names, is_unit) &&
            std::ranges::any_of(table_.above_names, is_known)) {
            table_.names = table_.above_names;
        }
    }

    /// Whether no cell of the column so much as begins with a number.
    bool holds_remarks(std::size_t column) const {
        for (std::size_t row = 0; row < table_.rows(); ++row) {
            if (parse_leading_number(table_.at(row, column))) {
                return false;
            }
        }
        return true;
    }

    void refuse_grouped_thousands(char mark) const {
        std::size_t example = 0;
        for (std::size_t i = 0; i < table_.cells.size(); ++i) {
            if (table_.cells[i].contains(mark)) {
                if (!could_group_thousands(table_.cells[i], mark)) {
                    return;
                }
                example = i;
            }
        }
        refuse(example / table_.columns, table_.cells[example],
               "could have decimals or a thousands separator; save it with more decimals, or no "
               "separators");
    }

    TextNumber parse_cell(std::size_t row, std::size_t column) {
        const std::string_view cell = table_.at(row, column);
        cell_.assign(cell);
        if (!has_points_) {
            std::ranges::replace(cell_, ',', '.');
        }
        const auto parsed = parse_leading_number(cell_);
        if (!parsed || parsed->length != cell.size()) {
            refuse(row, cell, "is not a number");
        }
        constexpr double largest = std::numeric_limits<float>::max();
        if (!(std::abs(parsed->value.real()) <= largest &&
              std::abs(parsed->value.imag()) <= largest)) {
            refuse(row, cell, "is not a finite 32-bit number");
        }
        complex_ |= parsed->complex;
        return *parsed;
    }

    std::complex<double> number(std::size_t row, std::size_t column) {
        return parse_cell(row, column).value;
    }

    double real_number(std::size_t row, std::size_t column) {
        const TextNumber parsed = parse_cell(row, column);
        if (parsed.complex) {
            refuse(row, table_.at(row, column),
                   "is complex, in a column of real or imaginary parts");
        }
        return parsed.value.real();
    }

    /// Whether the first column rises in even steps, as an index or a time does.
    bool first_column_counts() {
        if (table_.rows() < 4) {
            return false;
        }
        const double step = (number(1, 0) - number(0, 0)).real();
        for (std::size_t row = 2; row < table_.rows(); ++row) {
            if (!(std::abs(number(row, 0) - number(row - 1, 0) - step) < 0.01 * step)) {
                return false;
            }
        }
        return true;
    }

    bool points_after_first_row() const {
        return std::all_of(table_.cells.begin() + 2, table_.cells.end(), [](std::string_view cell) {
            return cell.find_first_of(".e") != std::string_view::npos;
        });
    }

    /// Whether lines such as "0,25" could each be one number.
    bool could_be_decimal_commas() const {
        bool beyond_a_code = false;
        for (std::size_t row = 0; row < table_.rows(); ++row) {
            const std::string_view second = table_.at(row, 1);
            if (table_.at(row, 0).end() + 1 != second.begin() || !is_digits(second.substr(0, 1))) {
                return false;
            }
            beyond_a_code |= second != "0" && second != "1";
        }
        return table_.delimiter == ',' && !has_points_ && beyond_a_code;
    }

    /// The column of samples, or those of their real and imaginary parts, if the names tell.
    std::vector<std::size_t> named_columns() const {
        std::vector<Role> roles;
        for (const std::string_view name : table_.names) {
            const Role role = role_of(name);
            roles.push_back(role == Role::unknown && holds_remarks(roles.size()) ? Role::remarks
                                                                                 : role);
        }
        const auto count = [&](Role role) { return std::ranges::count(roles, role); };
        const auto find = [&](Role role) {
            return static_cast<std::size_t>(std::ranges::find(roles, role) - roles.begin());
        };
        if (count(Role::real) == 1 && count(Role::imaginary) == 1) {
            return {find(Role::real), find(Role::imaginary)};
        }
        if (count(Role::real) + count(Role::unknown) == 1 && count(Role::imaginary) == 0) {
            return {std::min(find(Role::real), find(Role::unknown))};
        }
        throw RecordingError(fmt::format(
            "it is not clear which of its columns, {}, hold the samples; call them 'i' and 'q'",
            excerpt(fmt::format("{}", fmt::join(table_.names, ", ")))));
    }

    /// As named_columns(), or empty for a single row of samples.
    std::vector<std::size_t> choose_columns() {
        if (table_.columns == 1) {
            const auto has = [&](Role role) {
                return std::ranges::count(table_.names, role, role_of) == 1;
            };
            if (has(Role::real) && has(Role::imaginary) && !parse_cell(0, 0).complex) {
                refuse(0, table_.at(0, 0), "is one value, but the header names both I and Q");
            }
            if (!table_.names.empty() && !table_.names[0].empty() &&
                role_of(table_.names[0]) == Role::index && first_column_counts()) {
                throw RecordingError(fmt::format(
                    "its only column of numbers, {}, is an index or time, and not samples",
                    excerpt(table_.names[0])));
            }
            return {0};
        }
        const bool named = table_.names.size() == table_.columns;
        if (table_.rows() == 1 &&
            !(named && std::ranges::count(table_.names, Role::imaginary, role_of) > 0)) {
            return {};
        }
        if (named) {
            return named_columns();
        }
        if (table_.columns > 2) {
            throw RecordingError(fmt::format(
                "it has {} rows of {} values, but samples are one row, one column, or two columns "
                "of I and Q; otherwise {}",
                table_.rows(), table_.columns, name_the_columns));
        }
        if (first_column_counts()) {
            throw RecordingError(fmt::format("its first column could be I, or an index or time; {} "
                                             "or 'time,real'",
                                             name_the_columns));
        }
        if (table_.at(0, 0) == "0" && table_.at(0, 1) == "1" && points_after_first_row()) {
            refuse(0, "0,1",
                   fmt::format("could be a sample, or the header that pandas writes; {}",
                               name_the_columns));
        }
        if (could_be_decimal_commas()) {
            refuse(0, fmt::format("{},{}", table_.at(0, 0), table_.at(0, 1)),
                   fmt::format("could be I and Q, or one number with a decimal comma; use a "
                               "decimal point, or {}",
                               name_the_columns));
        }
        return {0, 1};
    }

    TextTable table_;
    bool has_points_ = false;
    bool complex_ = false;
    std::string cell_;
};

/// Drops the byte-order mark, and makes a typeset minus and a no-break space plain.
std::string plain_text(const std::string& text) {
    if (text.contains('\0')) {
        throw RecordingError("it is not text in UTF-8 or ASCII; save it as CSV in UTF-8");
    }
    constexpr std::pair<std::string_view, std::string_view> spellings[] = {
        {"\ufeff", ""}, {"\u2212", "-"}, {"\u2013", "-"}, {"\u00a0", " "}};
    std::string plain;
    plain.reserve(text.size());
    for (std::string_view rest = text; !rest.empty();) {
        std::pair spelling(rest.substr(0, 1), rest.substr(0, 1));
        for (const auto& other : spellings) {
            spelling = rest.starts_with(other.first) ? other : spelling;
        }
        plain += spelling.second;
        rest.remove_prefix(spelling.first.size());
    }
    return plain;
}

} // namespace

Layout open_text(Source& file) {
    const std::string text = plain_text(file.read_all(max_text_bytes, "the text"));
    SampleTable table(text);
    const std::vector<float> values = table.samples();
    Layout layout;
    layout.datatype.complex = table.complex();
    layout.source = std::make_unique<MemorySource>(
        std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)));
    layout.extents = {{0, *layout.source->size()}};
    return layout;
}

} // namespace pulsecomp::io

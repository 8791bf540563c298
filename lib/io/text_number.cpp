#include "io/text_number.h"

#include <charconv>

namespace pulsecomp::io {
namespace {

struct Term {
    double value = 1;
    bool has_sign = false;
    bool imaginary = false;
};

bool consume(std::string_view& text, std::string_view characters) {
    const bool found = !text.empty() && characters.contains(text.front());
    text.remove_prefix(found ? 1 : 0);
    return found;
}

void consume_spaces(std::string_view& text) {
    while (consume(text, " ")) {
    }
}

std::optional<Term> consume_term(std::string_view& text) {
    Term term;
    consume_spaces(text);
    term.has_sign = consume(text, "+");
    // NumPy's savetxt has written a negative imaginary part as "+-2j".
    const bool negative = consume(text, "-");
    term.has_sign |= negative;
    consume_spaces(text);

    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), term.value);
    const bool has_digits = error == std::errc() && !text.starts_with('-');
    if (has_digits) {
        text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    }
    term.imaginary = consume(text, "ij");
    term.value *= negative ? -1 : 1;
    return has_digits || term.imaginary ? std::optional(term) : std::nullopt;
}

} // namespace

std::optional<TextNumber> parse_leading_number(std::string_view text) {
    std::string_view rest = text;
    const bool bracketed = consume(rest, "(");
    const auto first = consume_term(rest);
    if (!first) {
        return std::nullopt;
    }
    TextNumber number{first->imaginary ? std::complex(0.0, first->value) : first->value,
                      first->imaginary};
    std::string_view after = rest;
    if (const auto second = consume_term(after);
        !first->imaginary && second && second->has_sign && second->imaginary) {
        number = {{first->value, second->value}, true};
        rest = after;
    }
    // An accountant's "(1.5)" is negative, so brackets may only surround a complex number.
    if (bracketed && !(number.complex && consume(rest, ")"))) {
        return std::nullopt;
    }
    number.length = text.size() - rest.size();
    return number;
}

} // namespace pulsecomp::io

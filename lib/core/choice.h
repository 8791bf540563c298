#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace pulsecomp {

/// The value that `text` names. The error for any other text names the option and its choices.
template <class T>
T parse_choice(std::string_view option, std::string_view text,
               std::initializer_list<std::pair<std::string_view, T>> choices) {
    std::string names;
    for (const auto& [name, value] : choices) {
        if (name == text) {
            return value;
        }
        names += (names.empty() ? "" : ", ") + std::string(name);
    }
    throw std::invalid_argument(
        fmt::format("unknown {} '{}'; choose from {}", option, text, names));
}

} // namespace pulsecomp

#include <pulsecomp/window.h>

#include "core/choice.h"
#include "device/fftw.h"

#include <pulsecomp/limits.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

namespace pulsecomp {
namespace {

using std::numbers::pi;

template <class Function>
std::vector<double> tabulate(std::size_t length, Function at) {
    std::vector<double> weights(length);
    for (std::size_t n = 0; n < (length + 1) / 2; ++n) {
        weights[n] = weights[length - 1 - n] = at(static_cast<double>(n));
    }
    return weights;
}

std::vector<double> cosine_sum(std::size_t length, double a0, double a1, double a2) {
    const double step = 2 * pi / static_cast<double>(length - 1);
    return tabulate(length, [=](double n) {
        return a0 - a1 * std::cos(step * n) + a2 * std::cos(2 * step * n);
    });
}

std::vector<double> kaiser_window(std::size_t length, double beta) {
    const double half = static_cast<double>(length - 1) / 2;
    const double peak = std::cyl_bessel_i(0.0, beta);
    return tabulate(length, [=](double n) {
        return std::cyl_bessel_i(0.0, beta * std::sqrt(1 - std::pow(n / half - 1, 2))) / peak;
    });
}

std::vector<double> taylor_window(std::size_t length, int nbar, double level) {
    const double a2 = std::pow(std::acosh(std::pow(10, level / 20)) / pi, 2);
    const double dilation2 = nbar * nbar / (a2 + std::pow(nbar - 0.5, 2));
    std::vector<double> harmonics(nbar, 1.0);
    for (int m = 1; m < nbar; ++m) {
        double product = m % 2 == 1 ? 1 : -1;
        for (int zero = 1; zero < nbar; ++zero) {
            product *= 1 - m * m / (dilation2 * (a2 + std::pow(zero - 0.5, 2)));
            product /= zero == m ? 1 : 1 - static_cast<double>(m * m) / (zero * zero);
        }
        harmonics[m] = product;
    }
    const auto size = static_cast<double>(length);
    const auto series = [&](double n) {
        double sum = 0;
        for (int m = 0; m < nbar; ++m) {
            sum += harmonics[m] * std::cos(2 * pi * m * (n - (size - 1) / 2) / size);
        }
        return sum;
    };
    const double peak = series((size - 1) / 2);
    return tabulate(length, [&](double n) { return series(n) / peak; });
}

/// The window is the transform of a Chebyshev polynomial, sampled around the unit circle.
std::vector<double> chebyshev_window(std::size_t length, double level) {
    const auto order = static_cast<double>(length - 1);
    const double x0 = std::cosh(std::acosh(std::pow(10, level / 20)) / order);
    std::vector<std::complex<double>> response(length);
    for (std::size_t k = 0; k < length; ++k) {
        const double angle = pi * static_cast<double>(k) / static_cast<double>(length);
        const double x = x0 * std::cos(angle);
        const double sign = x < 0 && length % 2 == 0 ? -1 : 1;
        const double value = std::abs(x) > 1 ? sign * std::cosh(order * std::acosh(std::abs(x)))
                                             : std::cos(order * std::acos(x));
        response[k] = value * std::polar(1.0, angle * order);
    }
    backend::fft(response);
    const double peak = std::ranges::max(response, {}, [](auto z) { return z.real(); }).real();
    return tabulate(length,
                    [&](double n) { return response[static_cast<std::size_t>(n)].real() / peak; });
}

struct ParameterRule {
    std::vector<double> defaults;
    std::string_view usage;
};

ParameterRule rule_for(Window::Kind kind) {
    switch (kind) {
    case Window::Kind::kaiser: return {{6}, "kaiser:BETA, with BETA from 0 to 300"};
    case Window::Kind::taylor:
        return {{4, 35}, "taylor:NBAR,DB, with a whole NBAR from 1 to 300 and DB from 1 to 300"};
    case Window::Kind::chebyshev: return {{60}, "chebyshev:DB, with DB from 1 to 300"};
    default: return {{}, "its name alone"};
    }
}

bool parameters_fit(Window::Kind kind, const std::vector<double>& values) {
    const double least = kind == Window::Kind::kaiser ? 0 : 1;
    return values.size() == rule_for(kind).defaults.size() &&
           std::ranges::all_of(values, [=](double x) { return x >= least && x <= 300; }) &&
           (kind != Window::Kind::taylor || values[0] == std::floor(values[0]));
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

} // namespace

Window Window::parse(std::string_view text) {
    using enum Kind;
    std::size_t at = text.find(':');
    const Kind kind = parse_choice<Kind>("window", trimmed(text.substr(0, at)),
                                         {{"none", none},
                                          {"hamming", hamming},
                                          {"hann", hann},
                                          {"blackman", blackman},
                                          {"kaiser", kaiser},
                                          {"taylor", taylor},
                                          {"chebyshev", chebyshev}});
    std::vector<double> values = at == text.npos ? rule_for(kind).defaults : std::vector<double>();
    while (at != text.npos) {
        const std::size_t next = text.find(',', at + 1);
        const std::string_view field = trimmed(text.substr(at + 1, next - at - 1));
        double value = NAN;
        const char* end = field.data() + field.size();
        values.push_back(std::from_chars(field.data(), end, value).ptr == end ? value : NAN);
        at = next;
    }
    if (!parameters_fit(kind, values)) {
        throw std::invalid_argument(
            fmt::format("window '{}' must be written as {}", text, rule_for(kind).usage));
    }
    return {kind, values};
}

std::vector<double> Window::weights(std::size_t length) const {
    if (length > 0) {
        check_size("the window's length", length, max_reference_length);
    }
    if (kind == Kind::custom) {
        if (parameters.size() != length) {
            throw std::invalid_argument(
                fmt::format("window has {} weights, but {} are needed", parameters.size(), length));
        }
        if (!std::ranges::all_of(parameters, [](double x) { return std::isfinite(x); })) {
            throw std::invalid_argument("window has a weight that is not finite");
        }
        return parameters;
    }
    const std::vector<double> given = parameters.empty() ? rule_for(kind).defaults : parameters;
    if (!parameters_fit(kind, given)) {
        throw std::invalid_argument(fmt::format("window must be {}", rule_for(kind).usage));
    }
    switch (length > 1 ? kind : Kind::none) {
    case Kind::hamming: return cosine_sum(length, 0.54, 0.46, 0);
    case Kind::hann: return cosine_sum(length, 0.5, 0.5, 0);
    case Kind::blackman: return cosine_sum(length, 0.42, 0.5, 0.08);
    case Kind::kaiser: return kaiser_window(length, given[0]);
    case Kind::taylor: return taylor_window(length, static_cast<int>(given[0]), given[1]);
    case Kind::chebyshev: return chebyshev_window(length, given[0]);
    default: return tabulate(length, [](double) { return 1.0; });
    }
}

} // namespace pulsecomp

#include "ops/detect/sidelobe_tables.h"

#include "device/bluestein.h"

#include <cmath>
#include <numbers>

namespace pulsecomp {
namespace {

using backend::Sidelobes;

/// Cells to a side. They bound the work for each cell that is vetted. Sidelobes further out than
/// this are even enough to be treated as clutter.
constexpr int most_range_reach = 4096;
constexpr int most_doppler_reach = 512;

/// Amplitudes at the distances from `-reach` to `reach`.
class Envelope {
public:
    static constexpr int no_peak = -1;

    explicit Envelope(int reach) : reach_(reach), values_(2 * reach + 1) {}

    /// Makes it cover `amplitude(distance)` too.
    template <class Amplitude>
    void cover(Amplitude amplitude) {
        // Where a taper leaves a cut echo next to no peak, the ratios have no meaning.
        constexpr double most = 1e6;
        for (int distance = -reach_; distance <= reach_; ++distance) {
            at(distance) =
                std::max(at(distance), static_cast<float>(std::fmin(amplitude(distance), most)));
        }
    }

    void cover(const Envelope& other) {
        cover([&](int distance) { return other.at(distance); });
    }

    /// Fills the nulls between sidelobes that are `width` cells wide, since a real echo never has
    /// them quite where the model does. The lobe round the peak, and any within `spared` cells of
    /// it, are not spread, so as to hide no neighbour.
    void fill_nulls(int width, int spared = 0) {
        std::vector<float> lobes = values_;
        for (const int side : {-1, 1}) {
            for (int d = 0; spared != no_peak && std::abs(d) <= reach_ &&
                            (std::abs(d) <= spared || at(d) <= 1.001F * at(d - side));
                 d += side) {
                lobes[reach_ + d] = 0;
            }
        }
        const int size = 2 * reach_ + 1;
        for (int covered = 0; covered < width;) {
            const int step = std::min(2 * covered + 1, width - covered);
            const std::vector<float> narrower = lobes;
            for (int i = 0; i < size; ++i) {
                lobes[i] = std::max({narrower[std::max(i - step, 0)], narrower[i],
                                     narrower[std::min(i + step, size - 1)]});
            }
            covered += step;
        }
        cover([&](int distance) { return lobes[reach_ + distance]; });
    }

    int reach() const { return reach_; }
    float& at(int distance) { return values_[reach_ + distance]; }
    float at(int distance) const { return values_[reach_ + distance]; }
    float beside() const { return reach_ > 0 ? std::max(at(-1), at(1)) : 0; }

    void append_to(std::vector<float>& tables) const {
        tables.insert(tables.end(), values_.begin(), values_.end());
    }

private:
    int reach_;
    std::vector<float> values_;
};

/// Appends the first three tables. `between(offset)` gives the envelope of an echo that lies that
/// share of a cell off centre, and `steps` of them are taken to each side.
template <class Between>
Sidelobes add_basic(const Envelope& centred, Envelope shifted, int steps, Between between,
                    std::vector<float>& tables) {
    const int reach = centred.reach();
    const Sidelobes place{reach, static_cast<int>(tables.size()) + reach,
                          std::min(centred.beside(), 0.999F)};
    Envelope straddled = centred;
    for (int step = -steps; step <= steps; step += step == -1 ? 2 : 1) {
        const Envelope envelope = between(step / (2.0 * steps));
        // The vetting goes only this share of the way from the centred table to the straddled one.
        const float share =
            std::abs(step) == steps ? 1 : std::max(place.straddle(envelope.beside()), 0.25F);
        straddled.cover(
            [&](int d) { return centred.at(d) + (envelope.at(d) - centred.at(d)) / share; });
    }
    shifted.cover(centred);
    for (const Envelope& envelope : {centred, straddled, shifted}) {
        envelope.append_to(tables);
    }
    return place;
}

int range_reach(const RangeResponse& response, int stride, int columns) {
    // A delay of part of a sample gives even a single sample the tails of a sinc.
    return static_cast<int>(
        std::min<std::int64_t>({response.extent() / stride + 32, columns, most_range_reach}));
}

/// The lag of the brightest searched cell of `echo`. Doppler moves the peak of a sweep.
std::int64_t peak_of(const RangeResponse::Lags& lags, const RangeResponse::Echo& echo, int stride) {
    std::int64_t peak = 0;
    for (std::int64_t cell = -8; echo.shift != 0 && cell <= 8; ++cell) {
        peak = std::abs(lags[cell * stride]) > 1.001 * std::abs(lags[peak]) ? cell * stride : peak;
    }
    return peak;
}

/// Appends all the tables for range. `envelope_of(echoes, lobe_width)` covers some echoes whose
/// lobes are that many cells wide. `steps` is as for add_basic().
template <class EnvelopeOf>
Sidelobes add_range_tables(const RangeResponse& response, int stride, int steps,
                           EnvelopeOf envelope_of, std::span<const std::int64_t> cut_lengths,
                           std::vector<float>& tables) {
    const double lobe = response.resolution() / stride;
    const double shift = std::numbers::pi / static_cast<double>(response.echo_length());
    const Sidelobes place = add_basic(
        envelope_of({{}}, lobe), envelope_of({{.shift = -shift}, {.shift = shift}}, lobe), steps,
        [&](double offset) { return envelope_of({{.delay = offset * stride}}, lobe); }, tables);
    // What is left of a sweep has less bandwidth, and so wider lobes.
    const auto cut_to = [&](std::int64_t length) {
        return envelope_of({{.received = length}}, lobe * static_cast<double>(cut_lengths[0]) /
                                                       static_cast<double>(length));
    };
    Envelope longer = cut_to(cut_lengths[0]);
    for (std::size_t k = 1; k < cut_lengths.size(); ++k) {
        const Envelope shorter = cut_to(cut_lengths[k]);
        longer.cover(shorter);
        // The lobes that the cut makes move with it.
        const auto moves = static_cast<int>(
            std::min<std::int64_t>((cut_lengths[k - 1] - cut_lengths[k]) / stride, place.reach));
        longer.fill_nulls(moves / 2, moves);
        longer.append_to(tables);
        longer = shorter;
    }
    return place;
}

} // namespace

std::vector<std::int64_t> cut_lengths(std::int64_t whole, std::int64_t shortest) {
    std::vector<std::int64_t> lengths{whole};
    while (lengths.back() > std::max<std::int64_t>(shortest, 1)) {
        const std::int64_t last = lengths.back();
        lengths.push_back(std::max<std::int64_t>(
            1, 64 * last < whole ? last / 4 : std::max(last - (whole + 7) / 8, last / 2)));
    }
    return lengths;
}

Sidelobes add_range_sidelobes(const RangeResponse& response, int stride, int columns,
                              std::span<const RangeResponse::Echo> forms,
                              std::span<const std::int64_t> cut_lengths,
                              std::vector<float>& tables) {
    const int reach = range_reach(response, stride, columns);
    const bool traces = forms[0].harmonic != 0 || forms[0].mirrored;

    const auto envelope_of = [&](std::initializer_list<RangeResponse::Echo> echoes,
                                 double lobe_width) {
        Envelope envelope(reach);
        for (const RangeResponse::Echo& echo : echoes) {
            const RangeResponse::Lags own = response(echo);
            const RangeResponse::Lags spread = response.spread(echo);
            const std::int64_t peak = peak_of(own, echo, stride);
            for (const RangeResponse::Echo& form : forms) {
                const RangeResponse::Lags trace =
                    traces ? response({echo.delay, echo.shift, echo.received, 0, form.harmonic,
                                       form.mirrored})
                           : RangeResponse::Lags();
                envelope.cover([&, scale = 1 / std::abs(own[peak])](std::int64_t distance) {
                    // What the spread may have put there by chance is no sidelobe.
                    const std::int64_t lag = peak + distance * stride;
                    const double steady =
                        std::norm((traces ? trace : own)[lag]) - 3 * std::norm(spread[lag]);
                    return std::sqrt(std::max(steady, 0.0)) * scale;
                });
            }
        }
        envelope.fill_nulls(static_cast<int>(std::ceil(std::min<double>(lobe_width, reach) - 0.2)),
                            traces ? Envelope::no_peak : 0);
        // A sweep can have a null half a pulse away that is many lobes wide. An echo with a sample
        // more or less fills it.
        if (!traces) {
            Envelope wider = envelope;
            wider.fill_nulls(
                static_cast<int>(std::min<std::int64_t>(response.extent() / (6 * stride), reach)));
            envelope.cover([&](int distance) {
                return std::min<double>(wider.at(distance),
                                        response.end_sample(std::int64_t{distance} * stride));
            });
        }
        return envelope;
    };
    return add_range_tables(response, stride, traces ? 1 : 2, envelope_of, cut_lengths, tables);
}

Sidelobes add_spread(const RangeResponse& response, int stride, int columns,
                     std::span<const std::int64_t> cut_lengths, std::vector<float>& tables) {
    const auto envelope_of = [&](std::initializer_list<RangeResponse::Echo> echoes,
                                 double /*lobe_width*/) {
        Envelope envelope(range_reach(response, stride, columns));
        for (const RangeResponse::Echo& echo : echoes) {
            const RangeResponse::Lags own = response(echo);
            const RangeResponse::Lags spread = response.spread(echo);
            const std::int64_t peak = peak_of(own, echo, stride);
            envelope.cover([&, scale = 1 / std::abs(own[peak])](std::int64_t distance) {
                return spread[peak + distance * stride].real() * scale;
            });
        }
        // The examples hide a loopback's noise at the peak, where it matches itself.
        envelope.fill_nulls(1, Envelope::no_peak);
        return envelope;
    };
    return add_range_tables(response, stride, 1, envelope_of, cut_lengths, tables);
}

Sidelobes add_doppler_sidelobes(const std::vector<double>& window, int rows,
                                std::vector<float>& tables) {
    const int reach = std::min(rows / 2, most_doppler_reach);
    constexpr int steps = 4;
    const int points = 2 * steps * rows;
    std::vector<std::complex<double>> spectrum(window.begin(), window.end());
    spectrum.resize(points);
    backend::fft(spectrum);
    const auto between = [&](double offset) {
        const auto at = [&](int distance) {
            return std::abs(
                spectrum[(std::lround(2 * steps * (distance - offset)) + points) % points]);
        };
        Envelope envelope(reach);
        envelope.cover([&](int distance) { return at(distance) / at(0); });
        envelope.fill_nulls(1);
        return envelope;
    };
    return add_basic(between(0), Envelope(reach), steps, between, tables);
}

} // namespace pulsecomp

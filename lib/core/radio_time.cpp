#include <pulsecomp/radio_time.h>

#include "core/nearest_count.h"

namespace pulsecomp {

RadioTime RadioTime::after(double delay) const {
    return after_samples(delay, 1);
}

RadioTime RadioTime::after_samples(long double samples, double sample_rate) const {
    const long double rate = sample_rate;
    const long double total = fraction * rate + samples;
    long double rest = std::fmod(total, rate);
    rest += rest < 0 ? rate : 0;
    const long double whole = seconds + (total - rest) / rate;
    // A fraction just short of a second may round up to one.
    const auto part = static_cast<double>(rest / rate);
    return part < 1 ? RadioTime{nearest_count(whole), part} : RadioTime{nearest_count(whole + 1)};
}

long double RadioTime::samples_since(RadioTime earlier, double sample_rate) const {
    const long double whole = static_cast<long double>(seconds) - earlier.seconds;
    return (whole + (fraction - earlier.fraction)) * sample_rate;
}

} // namespace pulsecomp

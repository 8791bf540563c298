#pragma once

// Each set's `run` is `kernel`, with all that it calls inlined and so compiled for that set.

namespace pulsecomp::backend::cpu {

struct Baseline {
    static constexpr int lanes = 4;
    template <auto kernel, class... Arguments>
    [[gnu::flatten]] static auto run(Arguments... arguments) {
        return kernel(arguments...);
    }
};

#ifdef __x86_64__
struct Avx {
    static bool usable() { return __builtin_cpu_supports("avx"); }
    static constexpr int lanes = 8;
    template <auto kernel, class... Arguments>
    [[gnu::flatten, gnu::target("avx")]] static auto run(Arguments... arguments) {
        return kernel(arguments...);
    }
};

struct Avx2 {
    static bool usable() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
    static constexpr int lanes = 8;
    template <auto kernel, class... Arguments>
    [[gnu::flatten, gnu::target("avx2,fma")]] static auto run(Arguments... arguments) {
        return kernel(arguments...);
    }
};

struct Avx512 {
    static bool usable() { return __builtin_cpu_supports("avx512dq"); }
    static constexpr int lanes = 16;
    template <auto kernel, class... Arguments>
    [[gnu::flatten, gnu::target("avx512f,avx512dq,fma")]] static auto run(Arguments... arguments) {
        return kernel(arguments...);
    }
};
#endif

template <class Work>
void call_through(Work* work) {
    (*work)();
}

/// Calls `work()`, compiled for AVX2 if the CPU has it. It is for loops that the compiler
/// vectorises by itself, and which wider vectors would not speed up.
template <class Work>
void with_wide_vectors(Work work) {
#ifdef __x86_64__
    if (Avx2::usable()) {
        Avx2::run<call_through<Work>>(&work);
        return;
    }
#endif
    work();
}

} // namespace pulsecomp::backend::cpu

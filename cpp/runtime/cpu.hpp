// Both the build and the loader ask this, so they agree on what a machine runs.
#pragma once

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(_M_ARM64EC)
#define MULTIPEN_X86_64

#include <array>
#include <cstdint>

#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#endif

namespace multipen {

#ifdef MULTIPEN_X86_64
// Compilers differ only in how they spell the two instructions, CPUID and XGETBV.
namespace x86 {

struct Registers {
  std::uint32_t eax, ebx, ecx, edx;
};

inline Registers cpuid(int leaf) {
#ifdef _MSC_VER
  std::array<int, 4> r{};
  __cpuidex(r.data(), leaf, 0);
  return {std::uint32_t(r[0]), std::uint32_t(r[1]), std::uint32_t(r[2]), std::uint32_t(r[3])};
#else
  Registers r{};
  __cpuid_count(leaf, 0, r.eax, r.ebx, r.ecx, r.edx);
  return r;
#endif
}

// The registers that the operating system saves between threads. It faults without OSXSAVE.
inline std::uint32_t saved_state() {
#if defined(_MSC_VER) && !defined(__clang__)
  return std::uint32_t(_xgetbv(0));
#else
  Registers r{};
  __asm__ volatile("xgetbv" : "=a"(r.eax), "=d"(r.edx) : "c"(0));
  return r.eax;
#endif
}

inline bool has_all(std::uint32_t bits, std::uint32_t wanted) { return (bits & wanted) == wanted; }

}  // namespace x86
#endif

// The builds of the core that this CPU and its operating system can run, fastest first, with
// spaces between them.
inline const char* supported_variants() {
#ifdef MULTIPEN_X86_64
  constexpr std::uint32_t fma_osxsave_avx = (1U << 12U) | (1U << 27U) | (1U << 28U);
  // MSVC's /arch:AVX2 may also emit BMI1 and BMI2, and its /arch:AVX512 the CD instructions.
  constexpr std::uint32_t bmi1_avx2_bmi2 = (1U << 3U) | (1U << 5U) | (1U << 8U);
  constexpr std::uint32_t avx512_f_dq_cd_bw_vl =
      (1U << 16U) | (1U << 17U) | (1U << 28U) | (1U << 30U) | (1U << 31U);
  constexpr std::uint32_t ymm_state = 0x06, zmm_state = 0xe6;

  if (x86::cpuid(0).eax >= 7 && x86::has_all(x86::cpuid(1).ecx, fma_osxsave_avx)) {
    const std::uint32_t features = x86::cpuid(7).ebx, state = x86::saved_state();
    if (x86::has_all(features, bmi1_avx2_bmi2) && x86::has_all(state, ymm_state)) {
      const bool wide =
          x86::has_all(features, avx512_f_dq_cd_bw_vl) && x86::has_all(state, zmm_state);
      return wide ? "avx512 avx2 baseline" : "avx2 baseline";
    }
  }
#endif
  return "baseline";
}

}  // namespace multipen

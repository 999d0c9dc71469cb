// Both the build and the loader ask this, so they agree on what a machine runs.
#pragma once

namespace multipen {

// The builds of the core that this CPU and its operating system can run, fastest first, with
// spaces between them.
inline const char* supported_variants() {
#if defined(__x86_64__) && defined(__GNUC__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return wide ? "avx512 avx2 baseline" : "avx2 baseline";
  }
#endif
  return "baseline";
}

}  // namespace multipen

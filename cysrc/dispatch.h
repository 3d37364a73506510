/* FOR_EACH_CPU compiles a function for AVX-512, AVX2 and the baseline, and lets the loader choose.
   Cython cannot put an attribute on a function, so each one gets a prototype that carries it. */
#include <limits.h>

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute) && !defined(GQSIM_TARGET)
#if __has_attribute(target_clones)
#define FOR_EACH_CPU __attribute__((target_clones("avx512f", "avx2", "default")))
#endif
#endif

#ifndef FOR_EACH_CPU
#define FOR_EACH_CPU
#endif

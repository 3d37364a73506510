/* FOR_EACH_CPU compiles a function for AVX-512, AVX2 and the baseline, and lets the loader choose. That takes
   glibc's indirect functions; elsewhere, as on macOS and Windows, there is one version.

   The attribute must stand on the definition, where Cython cannot put it. So a loop that is written in Cython is
   declared ALWAYS_INLINE, and is called from a wrapper in C that carries FOR_EACH_CPU. FLATTEN on
   the wrapper takes in whatever the loop calls, too. */
#pragma once
#include <limits.h>

#ifdef __GNUC__
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define INLINE_ALL_CALLS __attribute__((flatten))
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define ALWAYS_INLINE
#define INLINE_ALL_CALLS
#define PREFETCH(address) ((void)(address))
#endif

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute) && !defined(GQSIM_TARGET)
#if __has_attribute(target_clones)
#define FOR_EACH_CPU __attribute__((target_clones("avx512f", "avx2", "default")))
#ifndef __clang__  /* which refuses it beside target_clones */
#define FLATTEN __attribute__((flatten))
#endif
#endif
#endif

#ifndef FOR_EACH_CPU
#define FOR_EACH_CPU
#endif
#ifndef FLATTEN
#define FLATTEN
#endif

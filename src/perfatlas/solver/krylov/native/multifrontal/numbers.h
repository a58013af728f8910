/* The arithmetic of one type of number. Its file defines Real and COMPONENTS, which is 2 if it is complex.
 * If it defines PAIRED, a Value holds a number of each of two vectors. */
#include <complex.h>
#include <float.h>
#include <math.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "multifrontal/frontal.h"

#if COMPONENTS == 1
typedef Real Number;
#ifdef PAIRED
typedef double Value __attribute__((vector_size(2 * sizeof(double))));
#else
typedef double Value;
#endif
#define TIMES(a, b) ((a) * (b))
#define CONJUGATE_IF(wanted, a) ((void)(wanted), (a))
#define SIZE(a) fabs(a)
#else
typedef __typeof__((Real)0 * I) Number;
typedef double complex Value;
/* C's own product looks for infinities, in a call that no loop is vectorised around. */
#define TIMES(a, b)                                                          \
    __builtin_complex(__real__(a) * __real__(b) - __imag__(a) * __imag__(b), \
                      __real__(a) * __imag__(b) + __imag__(a) * __real__(b))
#define CONJUGATE_IF(wanted, a) __builtin_complex(__real__(a), (wanted) ? -__imag__(a) : __imag__(a))
#define SIZE(a) (fabs(__real__(a)) + fabs(__imag__(a)))
#endif

#define ROUNDING (sizeof(Real) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON)

INLINE int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }
INLINE int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }

/* Fill decays with distance, and in single precision soon becomes subnormal, which x86 is very slow at. */
INLINE unsigned flush_subnormals(void)
{
#ifdef __x86_64__
    enum { FLUSH_TO_ZERO = 0x8000 };
    if (sizeof(Real) == sizeof(float)) {
        unsigned before = _mm_getcsr();
        _mm_setcsr(before | FLUSH_TO_ZERO);
        return before;
    }
#endif
    return 0;
}

INLINE void restore_subnormals(__attribute__((unused)) unsigned before)
{
#ifdef __x86_64__
    if (sizeof(Real) == sizeof(float))
        _mm_setcsr(before);
#endif
}

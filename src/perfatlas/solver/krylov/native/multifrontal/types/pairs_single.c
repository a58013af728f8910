/* The substitution with real factors of single precision, for two right-hand sides at once. */
typedef float Real;
#define COMPONENTS 1
#define PAIRED

#include "multifrontal/numbers.h"
#include "multifrontal/substitute.h"

Substitute *const PAIRS_SINGLE = substitute;

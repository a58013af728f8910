/* The substitution with real factors of double precision, for two right-hand sides at once. */
typedef double Real;
#define COMPONENTS 1
#define PAIRED

#include "multifrontal/numbers.h"
#include "multifrontal/substitute.h"

Substitute *const PAIRS_DOUBLE = substitute;

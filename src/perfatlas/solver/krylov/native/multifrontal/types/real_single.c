/* The factorisation in real numbers of single precision. Each header builds on those before it. */
typedef float Real;
#define COMPONENTS 1

#include "multifrontal/numbers.h"
#include "multifrontal/update.h"
#include "multifrontal/factorise.h"
#include "multifrontal/substitute.h"

const Arithmetic REAL_SINGLE = {COMPONENTS, factorise, substitute};

/* The factorisation in complex numbers of single precision. Each header builds on those before it. */
typedef float Real;
#define COMPONENTS 2

#include "multifrontal/numbers.h"
#include "multifrontal/update.h"
#include "multifrontal/factorise.h"
#include "multifrontal/substitute.h"

const Arithmetic COMPLEX_SINGLE = {COMPONENTS, factorise, substitute};

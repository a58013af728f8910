/* The factorisation in complex numbers of double precision. Each header builds on those before it. */
typedef double Real;
#define COMPONENTS 2

#include "multifrontal/numbers.h"
#include "multifrontal/update.h"
#include "multifrontal/factorise.h"
#include "multifrontal/substitute.h"

const Arithmetic COMPLEX_DOUBLE = {COMPONENTS, factorise, substitute};

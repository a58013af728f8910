/* The passes over vectors that the fast orthogonalisation makes. */
#pragma once

#include "base/vectors.h"

/* The most new vectors that share one pass over the basis. */
enum { BATCH = 4 };

typedef struct {
    double last, second_last, itself;
} NearProducts;

/* The products of w with two vectors and with itself. */
NearProducts near_products(const Space *space, const double *w, const double *last, const double *second_last);

/* w = weight[0] w + weight[1] last + weight[2] second_last. Returns the product of the new w with itself. */
double near_update(const Space *space, double *w, const double *last, const double *second_last,
                   const double weight[3]);

/* Room for the products of a batch with up to `vectors` vectors. */
double *gram_take(const Space *space, Arena *arena, int vectors);

/* products[i * BATCH + k] = (vector i) . (vector first + k), for k < count and i < first + k. */
void gram_compute(const Space *space, const double *basis, int first, int count, double *products);

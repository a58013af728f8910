/* The paper's 24 implementations: a preconditioner, one of its four products, and modified Gram-Schmidt. */
#include <math.h>

#include "gmres.h"

static Status set_up(Gmres *gmres, Watch *watch)
{
    Status status = factors_compute(&gmres->factors, &gmres->arena, &gmres->matrix, watch);
    if (status != RUNNING)
        return status;
    gmres->state = spmv_create(&gmres->arena, &gmres->matrix, gmres->options.spmv, gmres->product_team);
    return gmres->state ? RUNNING : NO_MEMORY;
}

void paper_precondition(Gmres *gmres, const double *v, double *z)
{
    if (gmres->options.preconditioner == EXTERNAL)
        gmres->options.external(gmres->options.context, v, z);
    else
        factors_solve(&gmres->factors, v, z);
}

/* Each subtraction shares its pass over w with the next product. The arithmetic is that of the textbook loop. */
static void orthonormalise(Gmres *gmres, double *w, double *column)
{
    const Space *space = &gmres->space;
    int count = gmres->step + 1;
    column[0] = vector_dot(space, w, gmres->basis);
    for (int i = 0; i < count; i++) {
        const double *v = basis_vector(gmres, i);
        column[i + 1] = vector_subtract_then_dot(space, w, column[i], v, v + space->stride);
    }
    /* w follows the last basis vector, so the last product was w with itself. */
    column[count] = squares_in_range(column[count]) ? sqrt(column[count]) : vector_norm(space, w);
    if (column[count] > 0)
        vector_normalise(space, w, column[count]);
}

static void extend(Gmres *gmres, double *column)
{
    double *v = basis_vector(gmres, gmres->step), *w = basis_vector(gmres, gmres->step + 1), *z = v;
    if (gmres->options.preconditioner != NONE)
        paper_precondition(gmres, v, z = gmres->work[0]);
    spmv_apply(gmres->state, z, w);
    orthonormalise(gmres, w, column);
}

const Method PAPER_METHOD = {set_up, extend, paper_precondition, csr_residual};

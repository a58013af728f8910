#include "gmres.h"

static Status set_up(Gmres *gmres, Watch *watch)
{
    gmres->options.spmv = BALANCED;
    gmres->method = &PAPER_METHOD;
    return PAPER_METHOD.set_up(gmres, watch);
}

const Method AUTO_METHOD = {set_up, 0, 0};

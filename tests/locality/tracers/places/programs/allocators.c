// Takes blocks of 1000, 2000, ... words from the entries of the allocator that -D names, and writes each word.
typedef unsigned long Size;
void *mi_malloc_aligned(Size, Size), *mi_reallocn(void *, Size, Size);
void *mi_heap_new(void), *mi_heap_calloc(void *, Size, Size);
void *tc_malloc(Size), *tc_newarray(Size), *tc_memalign(Size, Size);
void *scalable_malloc(Size), *scalable_aligned_malloc(Size, Size), *scalable_aligned_realloc(void *, Size, Size);
void *memkind_malloc(void *, Size), *memkind_calloc(void *, Size, Size), *memkind_realloc(void *, void *, Size);
extern void *MEMKIND_DEFAULT;

static void fill(volatile long *block, int words) {
    for (int index = 0; index < words; index++) block[index] = index;
}

int main(void) {
#if defined(mimalloc)
    fill(mi_malloc_aligned(8000, 64), 1000);
    fill(mi_reallocn(0, 2000, 8), 2000);
    fill(mi_heap_calloc(mi_heap_new(), 3000, 8), 3000);
#elif defined(tcmalloc_minimal)
    fill(tc_malloc(8000), 1000);
    fill(tc_newarray(16000), 2000);
    fill(tc_memalign(64, 24000), 3000);
#elif defined(tbbmalloc)
    fill(scalable_malloc(8000), 1000);
    fill(scalable_aligned_malloc(16000, 64), 2000);
    fill(scalable_aligned_realloc(0, 24000, 64), 3000);
#elif defined(memkind)
    fill(memkind_malloc(MEMKIND_DEFAULT, 8000), 1000);
    fill(memkind_calloc(MEMKIND_DEFAULT, 2000, 8), 2000);
    fill(memkind_realloc(MEMKIND_DEFAULT, 0, 24000), 3000);
#endif
}

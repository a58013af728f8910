"""Lists the entries of allocators. A wrapper needs none, since call stacks see through it."""

# As `tools/places/rows.h` defines them.
SIZE_FIRST, SIZE_SECOND, SIZE_THIRD, TIMES_BEFORE, RESULT_FIRST = 8, 16, 32, 64, 128
FILLS = 1 << 13

STANDARD = {
    **dict.fromkeys(["malloc", "valloc", "pvalloc"], SIZE_FIRST),
    **dict.fromkeys(["memalign", "aligned_alloc"], SIZE_SECOND),
    "realloc": SIZE_SECOND | FILLS,
    "calloc": SIZE_SECOND | TIMES_BEFORE | FILLS,
    "reallocarray": SIZE_THIRD | TIMES_BEFORE | FILLS,
    "posix_memalign": SIZE_THIRD | RESULT_FIRST,
}
JEMALLOC = {"mallocx": SIZE_FIRST, "rallocx": SIZE_SECOND | FILLS}
MIMALLOC = {
    **dict.fromkeys(["zalloc", "malloc_small", "malloc_aligned", "zalloc_aligned"], SIZE_FIRST),
    **dict.fromkeys(["new", "new_aligned", "new_nothrow", "new_aligned_nothrow"], SIZE_FIRST),
    **dict.fromkeys(["realloc_aligned", "heap_malloc", "heap_zalloc", "heap_malloc_aligned"], SIZE_SECOND),
    **dict.fromkeys(["mallocn", "new_n", "calloc_aligned"], SIZE_SECOND | TIMES_BEFORE),
}
# The prefixes under which jemalloc, mimalloc, TCMalloc, oneTBB and memkind export their entries.
PREFIXED = {
    "": STANDARD | JEMALLOC,
    "je_": STANDARD | JEMALLOC,
    "_rjem_": STANDARD | JEMALLOC,
    "mi_": STANDARD | MIMALLOC,
    "tc_": STANDARD,
    "scalable_": STANDARD | {"aligned_malloc": SIZE_FIRST, "aligned_realloc": SIZE_SECOND},
    "hbw_": STANDARD,
}
ALLOCATORS = {
    **{prefix + name: probe for prefix, entries in PREFIXED.items() for name, probe in entries.items()},
    **{"mmap": SIZE_SECOND, "mmap64": SIZE_SECOND, "mremap": SIZE_THIRD},
    **{
        f"operator new{array}(unsigned long{alignment}{nothrow})": SIZE_FIRST
        for array in ("", "[]")
        for alignment in ("", ", std::align_val_t")
        for nothrow in ("", ", std::nothrow_t const&")
    },
}

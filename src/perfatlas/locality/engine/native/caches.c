/* A line that is the most recent of its set is also the most recent of its set in any cache with more sets,
 * so touching it again is a hit that changes none of them. Each cache therefore passes on only the other
 * accesses, and most never reach the large caches. */
#include "caches.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { MAX_WAYS = 16, TAGS_PER_VECTOR = 4 };

/* Lines of one set lie in different groups of MIN_SETS lines, so a group's number serves as an exact tag
 * of 32 bits, whatever the addresses are. */
typedef struct {
    uint32_t low_bits, tag;
} Touch;

/* Each of these moves `tag` to the front of its set, and returns the way that held it, or `ways`. */
KERNEL unsigned touch_portable(uint32_t *set, uint32_t tag, unsigned ways) {
    uint32_t moving = tag;
    for (unsigned way = 0; way < ways; way++) {
        uint32_t held = set[way];
        set[way] = moving;
        if (held == tag) return way;
        moving = held;
    }
    return ways;
}

static void simulate_portable(Cache *cache, const Touch *touches, size_t count, uint8_t *ways) {
    for (size_t i = 0; i < count; i++) {
        size_t set = touches[i].low_bits & (cache->sets - 1);
        uint32_t *tags = (uint32_t *)cache->tags.data + set * cache->ways;
        ways[i] = (uint8_t)touch_portable(tags, touches[i].tag, (unsigned)cache->ways);
    }
}

#ifdef __x86_64__
/* Read from offset MAX_WAYS - way, this is set for the ways up to that one: those that take a new tag. */
static const int32_t SHIFTING[2 * MAX_WAYS] __attribute__((aligned(64))) = {
    -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};

/* 128-bit vectors, since shifting across the halves of a 256-bit one is slower than two of these. */
AVX2 KERNEL unsigned touch_avx2(uint32_t *set, uint32_t tag, unsigned ways) {
    unsigned vectors = ways / TAGS_PER_VECTOR;
    __m128i wanted = _mm_set1_epi32((int)tag), held[MAX_WAYS / TAGS_PER_VECTOR], equal[4] = {0};
    for (unsigned v = 0; v < vectors; v++) {
        held[v] = _mm_loadu_si128((__m128i *)set + v);
        equal[v] = _mm_cmpeq_epi32(held[v], wanted);
    }
    __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]), _mm_packs_epi32(equal[2], equal[3]));
    unsigned found = (unsigned)(vectors == 1 ? _mm_movemask_ps((__m128)equal[0]) : _mm_movemask_epi8(bytes));
    unsigned way = (unsigned)__builtin_ctz(found | 1u << ways);
    const __m128i *shifting = (const __m128i *)(SHIFTING + MAX_WAYS - way);
    for (unsigned v = 0; v < vectors; v++) {
        __m128i shifted = _mm_alignr_epi8(held[v], v ? held[v - 1] : wanted, 3 * sizeof tag);
        __m128i updated = _mm_blendv_epi8(held[v], shifted, _mm_loadu_si128(shifting + v));
        _mm_storeu_si128((__m128i *)set + v, updated);
    }
    return way;
}

AVX2 KERNEL void simulate_ways(Cache *cache, const Touch *touches, size_t count, uint8_t *found,
                               unsigned ways) {
    uint32_t *tags = cache->tags.data;
    size_t mask = cache->sets - 1;
    for (size_t i = 0; i < count; i++)
        found[i] = (uint8_t)touch_avx2(tags + (touches[i].low_bits & mask) * ways, touches[i].tag, ways);
}

AVX2 static void simulate_avx2(Cache *cache, const Touch *touches, size_t count, uint8_t *ways) {
    if (cache->ways == 4) simulate_ways(cache, touches, count, ways, 4);
    else if (cache->ways == 8) simulate_ways(cache, touches, count, ways, 8);
    else simulate_ways(cache, touches, count, ways, 16);
}
#else
#define simulate_avx2 simulate_portable
#endif

/* Counts the misses, and drops the touches that found their line in the first way. Returns those left. */
static size_t simulate(Cache *cache, Touch *touches, size_t count, bool avx2) {
    uint8_t ways[BLOCK], missing = (uint8_t)cache->ways;
    uint16_t misses = 0, latest = 0;
    (avx2 ? simulate_avx2 : simulate_portable)(cache, touches, count, ways);
    for (size_t i = 0; i < count; i++) {
        misses += ways[i] == missing;
        latest += ways[i] == 0;
    }
    cache->misses += misses;
    if (!latest) return count;
    size_t kept = 0;
    UNROLLED for (size_t i = 0; i < count; i++) {
        touches[kept] = touches[i];
        kept += ways[i] != 0;
    }
    return kept;
}

/* Drops the lines that would be most recent even with MIN_SETS sets, before any tag is looked up. */
static size_t drop_latest(Caches *caches, const uint64_t *lines, size_t count, uint64_t *rest) {
    uint64_t before[BLOCK];
    size_t kept = 0;
    UNROLLED for (size_t i = 0; i < count; i++) {
        uint64_t line = lines[i];
        before[i] = caches->latest[line % MIN_SETS];
        caches->latest[line % MIN_SETS] = line;
    }
    UNROLLED for (size_t i = 0; i < count; i++) {
        uint64_t line = lines[i];
        rest[kept] = line;
        kept += before[i] != line;
    }
    return kept;
}

static bool tag_lines(Caches *caches, uint64_t *lines, size_t count, Touch *touches) {
    uint32_t *tags[BLOCK];
    for (size_t i = 0; i < count; i++) {
        touches[i].low_bits = (uint32_t)lines[i];
        lines[i] >>= MIN_SET_BITS;
    }
    if (!keytable_locate(&caches->tags, lines, count, caches->tag_count, tags)) return false;
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(!*tags[i])) *tags[i] = (uint32_t)++caches->tag_count;
        touches[i].tag = *tags[i];
    }
    return true;
}

bool caches_block(Caches *caches, const uint64_t *lines, size_t count) {
    uint64_t rest[BLOCK];
    Touch touches[BLOCK];
    if (!(count = drop_latest(caches, lines, count, rest))) return true;
    if (!tag_lines(caches, rest, count, touches)) return false;
    for (size_t i = 0; i < caches->count && count; i++)
        count = simulate(&caches->cache[i], touches, count, caches->avx2);
    return true;
}

void caches_empty(Caches *caches) {
    for (size_t set = 0; set < MIN_SETS; set++) caches->latest[set] = set + 1; /* no line of that set */
    for (Cache *cache = caches->cache; cache < caches->cache + caches->count; cache++)
        memset(cache->tags.data, 0, cache->sets * cache->ways * sizeof(uint32_t));
}

bool caches_init(Caches *caches, size_t free_pages, bool avx2) {
    *caches = (Caches){.avx2 = avx2};
    caches_empty(caches);
    return keytable_init(&caches->tags, free_pages);
}

bool caches_accept(const Caches *caches, size_t sets, size_t ways) {
    size_t fewest = caches->count ? caches->cache[caches->count - 1].sets : MIN_SETS;
    return caches->count < MAX_CACHES && (ways == 4 || ways == 8 || ways == 16) && sets >= fewest &&
           sets <= MAX_SETS && !(sets & (sets - 1));
}

bool caches_add(Caches *caches, size_t sets, size_t ways) {
    Cache *cache = &caches->cache[caches->count++];
    *cache = (Cache){.sets = sets, .ways = ways};
    return region_reserve(&cache->tags, sets * ways * sizeof(uint32_t));
}

size_t cache_filled(const Cache *cache) {
    const uint32_t *tags = cache->tags.data;
    uint32_t filled = 0;
    for (size_t way = 0; way < cache->sets * cache->ways; way++) filled += tags[way] != 0;
    return filled;
}

void caches_free(Caches *caches) {
    for (size_t i = 0; i < caches->count; i++) region_free(&caches->cache[i].tags);
    keytable_free(&caches->tags);
}

/* Reporting each use of a file, a folder or a variable, for the tracers and for the observer of builds.
 * collector.py reads the reports.
 *
 * A use is reported once, so a program that repeats a call costs the reader nothing. This needs no C library:
 * the includer has the system call numbers and `system_call`, and supplies the functions declared below. */
#ifndef PERFATLAS_USES_H
#define PERFATLAS_USES_H

/* The ways of a use, which can be combined. */
enum {
    USE_PROBED = 1,
    USE_READ = 2,
    USE_WRITTEN = 4,
    USE_RUN = 8,
    USE_LISTED = 16,
    USE_ENTERED = 32, /* a folder becomes the working folder, or is opened */
    USE_LINKED = 64,  /* a symbolic link to `target` is made */
    USE_VARIABLE = 128,
    /* These concern a file's content. Each comes alone, and only from the tracers' contents.h. */
    USE_FETCHED = 256,        /* data is read from it */
    USE_CHANGED = 512,        /* it is written to or truncated */
    USE_REPLACED = 1024,      /* its name is made, renamed or removed */
    USE_OPENED_BOTH = 2048,   /* it is opened to read and write, and not truncated */
    USE_OPENED_OUTPUT = 4096, /* it is opened to write or create in another way, and not truncated */
    USE_UNSEEN = 8192         /* the process can write to any file without a call that shows it */
};

typedef struct {
    unsigned ways;
    unsigned probes;    /* for USE_ENTERED: how often that absolute path was probed directly before */
    const char *folder; /* what `name` is relative to, as the kernel names it; else empty */
    const char *name;
    const char *target;
} Use;

/* Says whether `key` is given for the first time. */
static int is_new_use(unsigned long key);
static void send_use(const Use *use);

/* What a thread did last. It tells the listings of Python's importer from others: see searches.py. */
typedef struct {
    unsigned long probed_key;
    unsigned probes;
    int may_be_searching;
} History;

/* Linux's own numbers. */
enum {
    WORKING_FOLDER = -100,
    LONGEST_PATH = 4096,
    MAY_EXECUTE = 1,
    FLAG_ACCESS_MODE = 3,
    FLAG_READ_ONLY = 0,
    FLAG_WRITE_ONLY = 1,
    FLAG_CREATE = 0100,
    FLAG_TRUNCATE = 01000,
    FLAG_PATH_ONLY = 010000000,
#ifdef __aarch64__
    FLAG_FOLDER = 040000
#else
    FLAG_FOLDER = 0200000
#endif
};

/* FNV-1a, with the text's final zero. */
static unsigned long key_with(unsigned long key, const char *text) {
    do key = (key ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return key;
}

static unsigned long key_of(const Use *use) {
    unsigned long start = 0xcbf29ce484222325 ^ (unsigned long)use->ways << 8;
    return key_with(key_with(key_with(start, use->folder), use->name), use->target);
}

/* Puts the path of an open file, or of the working folder, into `path`. Returns whether it has one. */
static int find_path(int descriptor, char path[LONGEST_PATH]) {
    if (descriptor == WORKING_FOLDER)
        return system_call(__NR_getcwd, (long)path, LONGEST_PATH, 0, 0) > 0 && path[0] == '/';
    if (descriptor < 0) return 0;
    static const char prefix[] = "/proc/self/fd/";
    char link[32], *first = link + sizeof link - 1;
    *first = 0;
    do *--first = '0' + descriptor % 10;
    while (descriptor /= 10);
    for (int index = sizeof prefix - 1; index--;) *--first = prefix[index];
    long length = system_call(__NR_readlinkat, WORKING_FOLDER, (long)first, (long)path, LONGEST_PATH - 1);
    if (length <= 0) return 0;
    path[length] = 0;
    return path[0] == '/';
}

/* When a folder is opened directly after it was probed, its listing and the use after that are sent even if
 * they are repeats, since the reader judges the listing by them. */
static void report_in_order(History *history, Use *use) {
    unsigned long path_key = use->name[0] == '/' ? key_with(0, use->name) : 0;
    unsigned probes = path_key && path_key == history->probed_key ? history->probes : 0;
    history->probed_key = use->ways == USE_PROBED ? path_key : 0;
    history->probes = probes + 1;
    use->probes = use->ways & USE_ENTERED ? probes : 0;
    if (use->probes || history->may_be_searching || is_new_use(key_of(use))) send_use(use);
    if (use->ways != USE_LISTED) history->may_be_searching = use->probes > 0;
}

/* `name` is relative to `descriptor`. If it is empty, the descriptor's own file is meant. */
static void report_link(History *history, unsigned ways, int descriptor, const char *name,
                        const char *target) {
    char folder[LONGEST_PATH];
    folder[0] = 0;
    if (!name[0] && !(ways & (USE_LISTED | USE_RUN))) return; /* the file was reported when it was opened */
    if (name[0] != '/' && !find_path(descriptor, folder)) return;
    Use use = {ways, 0, folder, name, target};
    report_in_order(history, &use);
}

static void report_path(History *history, unsigned ways, int descriptor, const char *name) {
    report_link(history, ways, descriptor, name, "");
}

/* Call it before exec, which does not return if it succeeds. Returns whether the file may be run. */
static int report_program(History *history, int descriptor, const char *name) {
    int may_run = !name[0] || system_call(__NR_faccessat, descriptor, (long)name, MAY_EXECUTE, 0) == 0;
    report_path(history, may_run ? USE_RUN : USE_PROBED, descriptor, name);
    return may_run;
}

static void report_variable(const char *name) {
    Use use = {USE_VARIABLE, 0, "", name, ""};
    if (name[0] && is_new_use(key_of(&use))) send_use(&use);
}

/* The ways in which an open that succeeds uses its file. */
static unsigned ways_of_opening(unsigned long flags) {
    if (flags & (FLAG_FOLDER | FLAG_PATH_ONLY)) return USE_PROBED | USE_ENTERED;
    unsigned long mode = flags & FLAG_ACCESS_MODE;
    int writes = mode != FLAG_READ_ONLY || flags & (FLAG_CREATE | FLAG_TRUNCATE);
    return (mode != FLAG_WRITE_ONLY ? USE_READ : 0) | (writes ? USE_WRITTEN : 0);
}

#endif

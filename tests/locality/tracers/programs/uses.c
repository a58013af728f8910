/* Uses files and variables in known ways. Each name says how, and test_reads.py makes what has to exist. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char buffer[4096];
static volatile long sink;

static void open_files(int folder) {
    sink = open("read", O_RDONLY);
    sink = open("./not-utf8-\xff", O_RDONLY);
    sink = open("link", O_RDONLY);
    sink = open("updated", O_RDWR);
    sink = open("created", O_WRONLY | O_CREAT, 0600);
    sink = creat("creat", 0600);
    sink = open("absent", O_RDONLY);
    sink = open("path-only", O_PATH);
    sink = openat(folder, "read-at", O_RDONLY);
}

static void probe_files(int folder) {
    struct stat status;
    struct statx more;
    sink = stat("stat", &status);
    sink = lstat("lstat", &status);
    sink = fstatat(folder, "fstatat", &status, 0);
    sink = statx(folder, "statx", 0, STATX_SIZE, &more);
    sink = access("access", R_OK);
    sink = faccessat(folder, "faccessat", R_OK, AT_EACCESS);
    sink = readlink("readlink", buffer, sizeof buffer);
    sink = readlinkat(folder, "readlinkat", buffer, sizeof buffer);
    sink = execl("no-program", "no-program", (char *)NULL);
}

static void change_files(int folder) {
    sink = rename("renamed-from", "renamed-to");
    sink = renameat(folder, "moved-from", AT_FDCWD, "moved-to");
    sink = unlink("removed");
    sink = unlink("never-there");
    sink = mkdir("made-folder", 0700);
    sink = rmdir("removed-folder");
    sink = link("linked-from", "linked-to");
    sink = symlink("behind-new-link", "new-link");
    sink = open("new-link", O_RDONLY);
    sink = truncate("truncated", 0);
}

static void use_everything(void) {
    int folder = open("folder", O_RDONLY | O_DIRECTORY);
    open_files(folder);
    probe_files(folder);
    change_files(folder);
    sink = (long)readdir(opendir("listed"));
    sink = chdir("entered");
    sink = open("read", O_RDONLY);
    sink = (long)getenv("ASKED_FOR") + (long)secure_getenv("ASKED_FOR_SECURELY");
    setlocale(LC_ALL, "");
}

static void pass_bad_pointers(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 2 * page);
    mprotect(pages + 2 * page, page, PROT_NONE);
    char *bad[] = {NULL, (char *)8, (char *)-8, pages, pages + 2 * page};
    for (unsigned index = 0; index < sizeof bad / sizeof *bad; index++) {
        syscall(SYS_faccessat, -7, bad[index], -1);
        syscall(SYS_chdir, bad[index]);
        syscall(SYS_symlinkat, bad[index], AT_FDCWD, bad[index]);
        syscall(SYS_linkat, AT_FDCWD, "absent", AT_FDCWD, bad[index], 0);
    }
    sink = open(strcpy(pages + 2 * page - sizeof "read", "read"), O_RDONLY);
}

int main(int count, char **arguments) {
    const char *mode = arguments[1];
    if (!strcmp(mode, "everything")) use_everything();
    else if (!strcmp(mode, "bad-pointers")) pass_bad_pointers();
    else sink = open("read", O_RDONLY);

    if (!strcmp(mode, "repeat"))
        for (int round = atoi(arguments[2]); round--;)
            sink = access("access", R_OK) + (long)getenv("ASKED_FOR");
    if (!strcmp(mode, "hang")) pause();
    if (!strcmp(mode, "killed")) kill(getpid(), SIGKILL);
    while (!strcmp(mode, "endless")) sink++;
    return !strcmp(mode, "fail");
}

/* With -DENTRY, a plugin. Else a host that loads three in turn at one address, and leaves none of their files. */
#ifdef ENTRY
volatile long DATA[COUNT];
void ENTRY(void) {
    for (long index = 0; index < COUNT; index++) DATA[index] = index;
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void use(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(library, name))();
    dlclose(library);
}

int main(void) {
    use("./blur.so", "blur");
    rename("edge.so", "blur.so");
    use("./blur.so", "edge");
    remove("blur.so");

    char path[32];
    sprintf(path, "/proc/self/fd/%d", open("glow.so", O_RDONLY));
    remove("glow.so");
    if (fork()) wait(0);
    else use(path, "glow");
}
#endif

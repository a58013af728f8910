// Functions whose stacks Go moves, and which change threads. Each writes words at `place`.
package main

import (
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

const place = 0x20000000

type Grid struct{ words int }

//go:noinline
func touch(words int) {
	for index := 0; index < words; index++ {
		*(*int64)(unsafe.Pointer(uintptr(place + 8*index))) = 1
	}
}

//go:noinline
func nest(depth int) int64 {
	var pad [200]int64
	pad[depth] = 1
	if depth == 0 {
		return 0
	}
	return nest(depth-1) + pad[depth/2]
}

//go:noinline
func (grid *Grid) Fill(leave func()) {
	touch(grid.words)
	nest(50)
	runtime.Gosched()
	runtime.GC()
	leave()
	touch(grid.words)
}

func recovers(grid *Grid) {
	defer func() { recover() }()
	grid.Fill(func() { panic(1) })
}

func main() {
	flags := syscall.MAP_FIXED | syscall.MAP_PRIVATE | syscall.MAP_ANONYMOUS
	syscall.Syscall6(syscall.SYS_MMAP, place, 4096, 3, uintptr(flags), ^uintptr(0), 0)
	grid := &Grid{100}
	touch(7)
	grid.Fill(func() {})
	touch(7)
	recovers(grid)
	touch(7)
	var group sync.WaitGroup
	for worker := 0; worker < 3; worker++ {
		group.Add(1)
		go func() { grid.Fill(func() {}); group.Done() }()
	}
	group.Wait()
	touch(7)
	go grid.Fill(runtime.Goexit)
	for runtime.NumGoroutine() > 1 {
		runtime.Gosched()
	}
	touch(7)
}

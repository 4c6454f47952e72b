// Writes Go's own CPU, heap and goroutine profiles into the working directory.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

func create(name string) *os.File {
	file, err := os.Create(name + ".pb.gz")
	if err != nil {
		panic(err)
	}
	return file
}

//go:noinline
func work() {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 3e8; syscall.Getrusage(0, &usage) {
		block := make([]byte, 1<<20)
		for i := 0; i < 8*len(block); i++ {
			block[i%len(block)] += byte(i)
		}
		kept = append(kept, block)
	}
}

func main() {
	pprof.StartCPUProfile(create("cpu"))
	work()
	pprof.StopCPUProfile()
	runtime.GC()
	pprof.Lookup("allocs").WriteTo(create("heap"), 0)
	pprof.Lookup("goroutine").WriteTo(create("goroutine"), 0)
}

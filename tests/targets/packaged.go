// A program with C in it, as distributions build them. Its C code has thread-local data. Goroutines
// spin in an inlined call, work in C, wait, and allocate. Tests find lines by the comments.
package main

/*
static __thread long scratch[37] = {1};
static __thread char more[200] __attribute__((aligned(64)));

static __attribute__((noinline)) void in_c(void)
{
	for (volatile long i = 0; i < 10000000; i++)
		scratch[i % 37] += more[i % 200]++;
}
*/
import "C"

import (
	"os"
	"runtime"
	"time"
)

var total uint64
var kept []byte

func mix(value uint64) uint64 {
	return (value*0x9e3779b97f4a7c15 ^ value>>7) / (value | 1) // line of main.mix
}

//go:noinline
func dig() {
	for i := uint64(0); ; i++ {
		total += mix(total + i) // line of main.dig
	}
}

//go:noinline
func work() {
	for {
		C.in_c()
	}
}

//go:noinline
func wait(arrived, never chan int) {
	arrived <- 1
	<-never
}

//go:noinline
func allocate() {
	for {
		kept = make([]byte, 4096)
		time.Sleep(5 * time.Millisecond)
	}
}

func main() { run() }

//export run
func run() {
	runtime.MemProfileRate = 1024
	arrived, never := make(chan int), make(chan int)
	for i := 0; i < 7; i++ {
		go wait(arrived, never)
		<-arrived
	}
	go dig()
	go work()
	go allocate()
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}

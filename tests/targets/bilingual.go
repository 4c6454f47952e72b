// One goroutine works in C, and another sleeps there.
package main

/*
#include <unistd.h>
__attribute__((noinline)) void in_c(void) { for (volatile long i = 0; i < 10000000; i++); }
*/
import "C"

import "os"

//go:noinline
func work() {
	os.Stdout.WriteString("ready\n")
	for {
		C.in_c()
	}
}

//go:noinline
func nap() {
	for {
		C.sleep(1000)
	}
}

func main() {
	go nap()
	work()
}

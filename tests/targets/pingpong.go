// Go calls C, which calls Go, which calls C again; and a thread of C's own calls Go.
package main

/*
#include <pthread.h>
extern void pong(void);
extern void visit(void);
static __attribute__((noinline)) void c_inner(void) { for (volatile long i = 0; i < 1000000; i++); }
static __attribute__((noinline)) void c_outer(void) { pong(); __asm__ volatile(""); }
static void *c_thread(void *unused) { for (;;) visit(); return unused; }
static void start_thread(void) { pthread_t thread; pthread_create(&thread, 0, c_thread, 0); }
*/
import "C"

import "os"

var sink [2]int

//go:noinline
func spin(counter *int) {
	for i := 0; i < 1000000; i++ {
		*counter += i
	}
}

//export pong
func pong() {
	spin(&sink[0])
	C.c_inner()
}

//export visit
func visit() { spin(&sink[1]) }

//go:noinline
func ping() {
	for {
		C.c_outer()
	}
}

func main() {
	go ping()
	C.start_thread()
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}

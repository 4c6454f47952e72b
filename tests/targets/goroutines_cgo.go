// Goroutines that are in C, and that C has called back, on Go's thread and on one of its own.
// For each line that it reads, it prints what runtime.Stack says of them as a JSON string.
package main

/*
#include <pthread.h>
#include <unistd.h>

extern void calledBack(void);

static void *call_back(void *unused) { calledBack(); return unused; }
static void relay(void) { call_back(NULL); }
static void start_thread(void) { pthread_t thread; pthread_create(&thread, NULL, call_back, NULL); }
static void rest(void) { for (;;) pause(); }
*/
import "C"

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
)

var arrived, never = make(chan int), make(chan int)

//export calledBack
func calledBack() {
	arrived <- 1
	<-never
}

func restInC() { C.rest() }

func goThroughC() { C.relay() }

func main() {
	go restInC()
	go goThroughC()
	C.start_thread()
	<-arrived
	<-arrived
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		text := make([]byte, 1<<20)
		json.NewEncoder(os.Stdout).Encode(string(text[:runtime.Stack(text, true)]))
	}
}

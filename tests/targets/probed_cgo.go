// For each line of input, goroutines call malloc through cgo at every depth of stacks that grow and
// move, while the collector runs. It then says how many calls succeeded.
package main

/*
#include <stdlib.h>
void *volatile escape;
__attribute__((noinline)) int in_c(void) {
	void *block = escape = malloc(5000);
	free(block);
	return block != 0;
}
*/
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

const goroutines, depth = 8, 500

//go:noinline
func descend(levels int) int {
	if levels == 0 {
		runtime.GC()
		return 0
	}
	return int(C.in_c()) + descend(levels-1)
}

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		results, calls := make(chan int), 0
		for i := 0; i < goroutines; i++ {
			go func() { results <- descend(depth) }()
		}
		for i := 0; i < goroutines; i++ {
			calls += <-results
		}
		fmt.Println(calls)
	}
}

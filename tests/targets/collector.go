// Keeps the runtime on its own stacks: collecting, growing stacks and preempting goroutines.
package main

import "os"

type node struct{ left, right *node }

//go:noinline
func plant(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{plant(depth - 1), plant(depth - 1)}
}

//go:noinline
func climb(depth int) int {
	var steps [32]int
	if depth == 0 {
		return 0
	}
	steps[depth%len(steps)] = depth
	return climb(depth-1) + steps[3]
}

//go:noinline
func expedition(done chan int) {
	done <- climb(1000)
}

func main() {
	forest := plant(17)
	os.Stdout.WriteString("ready\n")
	for done := make(chan int); forest.left != nil; <-done {
		plant(12)
		go expedition(done)
	}
}

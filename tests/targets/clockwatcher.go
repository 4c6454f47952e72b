// Reads the clock, which the runtime does in the vDSO and on the thread's own stack.
package main

import (
	"os"
	"time"
)

//go:noinline
func watch() {
	for start := time.Now(); time.Since(start) < time.Hour; {
	}
}

func main() {
	go watch()
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}

// Writes its own profiles in their text form, as /debug/pprof does with debug=1.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte

func main() {
	runtime.SetBlockProfileRate(1)
	<-time.After(20 * time.Millisecond)
	for i := 0; i < 50; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
	runtime.GC()
	for _, name := range []string{"heap", "goroutine", "block", "threadcreate"} {
		file, err := os.Create(name)
		if err != nil || pprof.Lookup(name).WriteTo(file, 1) != nil {
			os.Exit(1)
		}
	}
}

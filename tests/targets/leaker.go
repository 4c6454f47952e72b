// Leaks 70/20/10 beside a churner that allocates twenty times as much and keeps nothing, after
// keeping 64 MiB at its start. After each line on standard input it leaks 64 MiB, collects the
// garbage, and prints what each function allocated. After "restless" it leaves collecting to the
// runtime, and after "uncollected" it only allocates a little, with the collector off.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
)

const (
	leakBytes   = 64 << 20
	churnFactor = 20
	rounds      = 64
)

var (
	kept    = make([][]byte, 0, 1<<17)
	garbage []byte
)

// Powers of two, which the allocator does not round up. Inlined into its callers.
func block(least int) []byte {
	return make([]byte, least<<rand.Intn(6))
}

func keep(bytes []byte) int {
	kept = append(kept, bytes)
	return len(bytes)
}

//go:noinline
func keepAtStart() int { return keep(block(4096)) }

//go:noinline
func leakMost() int { return keep(block(256)) }

//go:noinline
func leakSome() int { return keep(block(2048)) }

//go:noinline
func leakLittle() int { return descend(200) }

//go:noinline
func descend(depth int) int {
	if depth == 0 || len(os.Args) < 3 {
		return keep(block(512))
	}
	return descend(depth - 1)
}

//go:noinline
func churn() int {
	garbage = block(4096)
	return len(garbage)
}

func work() map[string]int {
	sites := []struct {
		name  string
		share float64
		run   func() int
	}{
		{"main.leakMost", 0.7, leakMost},
		{"main.leakSome", 0.2, leakSome},
		{"main.leakLittle", 0.1, leakLittle},
		{"main.churn", churnFactor, churn},
	}
	bytes := map[string]int{}
	for round := 1; round <= rounds; round++ {
		for _, site := range sites {
			for float64(bytes[site.name]) < leakBytes*site.share*float64(round)/rounds {
				bytes[site.name] += site.run()
			}
		}
	}
	return bytes
}

// The arguments are a sampling rate, and any word to have leakLittle allocate 200 calls deep.
func main() {
	if len(os.Args) > 1 {
		runtime.MemProfileRate, _ = strconv.Atoi(os.Args[1])
	}
	for bytes := 0; bytes < leakBytes; {
		bytes += keepAtStart()
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if lines.Text() == "uncollected" {
			debug.SetGCPercent(-1)
			for i := 0; i < 1000; i++ {
				leakMost()
			}
			fmt.Println("{}")
			continue
		}
		bytes := work()
		if lines.Text() != "restless" {
			runtime.GC()
		}
		_ = json.NewEncoder(os.Stdout).Encode(bytes)
	}
	// This keeps the linker from turning the profile off.
	_ = pprof.WriteHeapProfile(io.Discard)
}

// Goroutines in every state, and as many leaked ones as the argument says.
// For each line that it reads, it prints what runtime.Stack says of them as a JSON string.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var never = make(chan int)
var turns uint64

// The leak: nobody takes the answer of a request that was given up.
func fetch(answer chan int) {
	answer <- 1
}

//go:noinline
func handleRequest() {
	go fetch(make(chan int))
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return <-never
	}
	return descend(depth-1) + 1
}

type worker struct{ quit chan int }

func (w worker) serve() {
	select {
	case <-never:
	case <-w.quit:
	}
}

func readPipe() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], make([]byte, 1))
}

func pollPipe() {
	reader, writer, _ := os.Pipe()
	reader.Read(make([]byte, 1))
	writer.Close()
}

func waitInPanic(pointer *int) {
	defer func() { <-never }()
	*pointer = 1
}

func startWaiters() {
	var lock sync.Mutex
	lock.Lock()
	for i := 0; i < 3; i++ {
		go func() { lock.Lock() }()
		go interface{ serve() }(&worker{}).serve()
	}
	go func() { sync.NewCond(new(idleLock)).Wait() }()
	go func() { time.Sleep(time.Hour) }()
	go descend(20)
	go readPipe()
	go pollPipe()
	go waitInPanic(nil)
	runtime.SetFinalizer(new([64]int), func(*[64]int) { <-never })
}

type idleLock struct{}

func (idleLock) Lock()   {}
func (idleLock) Unlock() {}

// Each of these calls only itself and pause, with the same frames, so that a stack that is pieced
// together from two moments would look sound but mix them.

//go:noinline
func left(depth int) {
	if depth > 0 {
		left(depth - 1)
	} else {
		pause()
	}
}

//go:noinline
func right(depth int) {
	if depth > 0 {
		right(depth - 1)
	} else {
		pause()
	}
}

//go:noinline
func pause() {
	runtime.Gosched()
}

// Stacks grow and move, and records are reused, as each goroutine hands over to a new one.
func alternate() {
	for i := 0; i < 50; i++ {
		left(200)
		right(200)
	}
	go alternate()
}

func spin() {
	for {
		atomic.AddUint64(&turns, 1)
	}
}

func main() {
	leaks, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < leaks; i++ {
		handleRequest()
	}
	startWaiters()
	for i := 0; i < 20; i++ {
		go func() {}()
	}
	runtime.GC()
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		switch input.Text() {
		case "churn":
			for i := 0; i < 8; i++ {
				go alternate()
			}
		case "spin":
			go spin()
		case "dive":
			go descend(100000)
		case "collect":
			runtime.GC()
		}
		text := make([]byte, 1<<20+leaks<<9)
		json.NewEncoder(os.Stdout).Encode(string(text[:runtime.Stack(text, true)]))
	}
}

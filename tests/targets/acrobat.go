// Goes through each way in which Go makes, leaves or interrupts a frame. The name of a function
// says which of the others calls it: act_a calls act_a_b.
package main

import (
	"os"
	"reflect"
	"runtime"
	"time"
)

var sink int

//go:noinline
func act_leaf_spin(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = sum*31 + i
	}
	return
}

// Long enough to be preempted in a function that has no frame.
//
//go:noinline
func act_leaf() { sink += act_leaf_spin(2000000) }

//go:noinline
func act_large_frame_fill(bytes []byte) { bytes[sink&1023]++ }

//go:noinline
func act_large_frame() {
	var bytes [100000]byte
	act_large_frame_fill(bytes[:])
}

//go:noinline
func act_large() {
	for i := 0; i < 50; i++ {
		act_large_frame()
	}
}

//go:noinline
func act_fault_guard_load(pointer *int) int { return *pointer }

//go:noinline
func act_fault_guard_load_rescue() {
	recover()
	for i := 0; i < 50000; i++ {
		sink += i
	}
}

//go:noinline
func act_fault_guard() {
	defer act_fault_guard_load_rescue()
	sink += act_fault_guard_load(nil)
}

//go:noinline
func act_fault() {
	for i := 0; i < 20; i++ {
		act_fault_guard()
	}
}

//go:noinline
func act_reflect_callee(value int) int { return value + 1 }

//go:noinline
func act_reflect() {
	callee, arguments := reflect.ValueOf(act_reflect_callee), []reflect.Value{reflect.ValueOf(1)}
	for i := 0; i < 1000; i++ {
		callee.Call(arguments)
	}
}

//go:noinline
func act_clock() {
	for start := time.Now(); time.Since(start) < 2*time.Millisecond; {
	}
}

//go:noinline
func act() {
	for {
		act_leaf()
		act_large()
		act_fault()
		act_reflect()
		act_clock()
	}
}

func main() {
	runtime.GOMAXPROCS(1)
	// Each waits, preempted, while another runs.
	for i := 0; i < 4; i++ {
		go act()
	}
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}

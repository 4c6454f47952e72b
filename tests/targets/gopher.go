// Spins in a goroutine, in an inlined call. Tests find the lines that they expect by the comments.
package main

import "os"

type Miner struct{ total uint64 }

func mix(value uint64) uint64 {
	return (value*0x9e3779b97f4a7c15 ^ value>>7) / (value | 1) // line of main.mix
}

//go:noinline
func (miner *Miner) dig() {
	for i := uint64(0); i < 1000000; i++ {
		miner.total += mix(miner.total + i) // line of main.(*Miner).dig
	}
}

//go:noinline
func descend(depth int) {
	if depth > 1 {
		descend(depth - 1)
		return
	}
	os.Stdout.WriteString("ready\n")
	for miner := new(Miner); ; {
		miner.dig()
	}
}

func main() {
	go descend(20)
	os.Stdin.Read(make([]byte, 1))
}

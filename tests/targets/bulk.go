// Makes large system calls, with work between them. Each line of input makes that many of each,
// and is answered with the number that came back short or failed: {"CALL": N, ...}.
package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"strconv"
	"syscall"
)

var buffer = make([]byte, 1<<20)
var sink uint64

//go:noinline
func compute(rounds int) {
	for i := 0; i < rounds; i++ {
		sink = sink*0x9e3779b97f4a7c15 + 1
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func reader(path string, size int) func() bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY, 0)
	must(err)
	return func() bool {
		count, _ := syscall.Read(fd, buffer[:size])
		return count == size
	}
}

func pipeWriter() func() bool {
	var sides [2]int
	must(syscall.Pipe(sides[:]))
	go io.Copy(io.Discard, os.NewFile(uintptr(sides[0]), "pipe"))
	return func() bool {
		count, _ := syscall.Write(sides[1], buffer)
		return count == len(buffer)
	}
}

func main() {
	calls := map[string]func() bool{
		"read_zero":    reader("/dev/zero", len(buffer)),
		"read_urandom": reader("/dev/urandom", len(buffer)/4),
		"write_pipe":   pipeWriter(),
	}
	os.Stdout.WriteString("ready\n")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		count, err := strconv.Atoi(lines.Text())
		must(err)
		disturbed := map[string]int{}
		for name, call := range calls {
			disturbed[name] = 0
			for i := 0; i < count; i++ {
				compute(i % 17 * 30000)
				if !call() {
					disturbed[name]++
				}
			}
		}
		must(json.NewEncoder(os.Stdout).Encode(disturbed))
	}
}

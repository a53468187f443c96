// Fills 32 MiB, prints its address and the heap's size by Go's own account, and waits.
package main

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"
)

func main() {
	bytes := make([]byte, 32<<20)
	for i := range bytes {
		bytes[i] = 1
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println("ready", uintptr(unsafe.Pointer(&bytes[0])), stats.HeapSys+stats.StackSys)
	os.Stdin.Read(bytes[:1])
}

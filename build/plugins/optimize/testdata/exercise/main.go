// Exercise does all that makes a Go function leave and resume, and prints what comes of it.
package main

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"runtime"
	"strings"
)

type tree struct {
	left, right *tree
	weights     [9]int64
}

// build grows the stack, and keeps the collector busy, in the middle of loops.
func build(depth int) *tree {
	t := &tree{}
	for i := range t.weights {
		for j := 0; j < 2 && depth > 0 && i == 4; j++ {
			t.left, t.right = t.right, build(depth-1)
		}
		t.weights[i] = int64(depth*i) - math.MaxInt32
	}
	return t
}

func (t *tree) all(yield func([9]int64) bool) {
	if t != nil {
		t.left.all(yield)
		yield(t.weights)
		t.right.all(yield)
	}
}

func deep(n int, pad [40]byte) int {
	if pad[n%40]++; n == 0 {
		runtime.GC()
		return int(pad[0])
	}
	return deep(n-1, pad) + int(pad[7])
}

// tangle has a loop with two ways in.
func tangle(n int) (path string) {
	if n%2 == 0 {
		goto even
	}
odd:
	path, n = path+"o", 3*n+1
	runtime.Gosched()
even:
	if path, n = path+"e", n/2; n%2 == 0 {
		goto even
	} else if n > 1 {
		goto odd
	}
	return path
}

func recovered(f func()) (what string) {
	for range 2 {
		defer func() { what += "." }()
	}
	defer func() {
		var frames [8]uintptr
		for calls := runtime.CallersFrames(frames[:runtime.Callers(0, frames[:])]); ; {
			frame, more := calls.Next()
			if strings.HasPrefix(frame.Function, "main.") {
				what += fmt.Sprint(frame.Function, ":", frame.Line, " ")
			}
			if !more {
				break
			}
		}
		what += fmt.Sprint(recover())
	}()
	f()
	return "no panic"
}

func main() {
	next, stop := iter.Pull(build(15).all)
	defer stop()
	var sum int64
	for weights, ok := next(); ok; weights, ok = next() {
		sum = sum*31 + weights[sum&7] ^ math.MinInt64
	}
	fmt.Println(sum, deep(20000, [40]byte{}), tangle(27), tangle(28))

	var none *tree
	var something any = sum
	for _, f := range []func(){
		func() { fmt.Println(none.weights[3]) },
		func() { fmt.Println([]int{1}[sum&3+1]) },
		func() { fmt.Println(something.(string)) },
		func() { fmt.Println(7 / len(fmt.Sprint(sum)[:0])) },
		func() { panic(errors.New("thrown")) },
		func() {
			reflect.ValueOf(deep).Call([]reflect.Value{reflect.ValueOf(3000), reflect.ValueOf([40]byte{})})
		},
	} {
		fmt.Println(recovered(f))
	}

	results := make(chan float64)
	for worker := range 4 {
		go func() {
			defer func() { results <- math.Sqrt(float64(deep(500*worker, [40]byte{}))) * float64(float32(1.5)) }()
			runtime.Goexit()
		}()
		fmt.Println(<-results)
	}
}

package wasmfile

import (
	"bytes"
	"testing"
)

func TestJoinData(t *testing.T) {
	const near, far = "\x00\x41\x02\x0b\x01a" + "\x00\x41\x05\x0b\x01b", "\x00\x41\x80\x10\x0b\x01c"
	for name, c := range map[string]struct{ before, data, want string }{
		"near and far":        {data: "\x03" + near + far, want: "\x02" + "\x00\x41\x02\x0b\x04a\x00\x00b" + far},
		"out of order":        {data: "\x03" + far + near},
		"a passive one":       {data: "\x03" + near + "\x01\x01c"},
		"a negative offset":   {data: "\x03" + near + "\x00\x41\x7f\x0b\x01c"},
		"cut off":             {data: "\x03" + near + far[:6]},
		"named by their code": {data: "\x02" + near, before: "\x0c\x01\x02"},
	} {
		module := func(data string) []byte { return appendSized([]byte(header+c.before+"\x0b"), []byte(data)) }
		file, err := Parse(module(c.data))
		if err != nil {
			t.Fatal(err)
		}
		if file.JoinData(); c.want == "" {
			c.want = c.data
		}
		if got := file.Bytes(); !bytes.Equal(got, module(c.want)) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzRewriting(f *testing.F) {
	f.Add([]byte("\x04\x04\x01\x70\x00\x00" + "\x0a\x04\x01\x02\x00\x0b" + "\x0b\x07\x01\x00\x41\x02\x0b\x01a" + "\x00\x03\x01xy"))
	f.Fuzz(func(t *testing.T, sections []byte) {
		file, err := Parse(append([]byte(header), sections...))
		if err != nil || file.CapTables(10) != nil || file.Hollow() != nil {
			return
		}
		file.JoinData()
		file.SetCustom("added", []byte("text"))
		if again, err := Parse(file.Bytes()); err != nil || file.Custom("added") == nil || !bytes.Equal(again.Bytes(), file.Bytes()) {
			t.Fatalf("it does not read back: %v", err)
		}
	})
}

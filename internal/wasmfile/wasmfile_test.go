package wasmfile

import (
	"bytes"
	"testing"
)

func TestTakeData(t *testing.T) {
	const onePage, two = "\x05\x03\x01\x00\x01", "\x00\x41\x02\x0b\x01a" + "\x00\x41\x05\x0b\x01b"
	for name, c := range map[string]struct{ before, data, want string }{
		"with gaps":           {data: "\x02" + two, want: "\x00\x00a\x00\x00b"},
		"the later one wins":  {data: "\x03" + two + "\x00\x41\x01\x0b\x02cd", want: "\x00cd\x00\x00b"},
		"a passive one":       {data: "\x03" + two + "\x01\x01c"},
		"a negative offset":   {data: "\x03" + two + "\x00\x41\x7f\x0b\x01c"},
		"past the memory":     {data: "\x03" + two + "\x00\x41\x80\x80\x04\x0b\x01c"},
		"cut off":             {data: "\x02" + two[:11]},
		"named by their code": {data: "\x02" + two, before: "\x0c\x01\x02"},
	} {
		rest := []byte(header + onePage + c.before)
		module := appendSized(append(bytes.Clone(rest), dataSection), []byte(c.data))
		file, err := Parse(module)
		if err != nil {
			t.Fatal(err)
		}
		if c.want == "" {
			rest = module
		}
		if got := file.TakeData(); string(got) != c.want || !bytes.Equal(file.Bytes(), rest) {
			t.Errorf("%s: got %q, and %q is left", name, got, file.Bytes())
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
		file.TakeData()
		file.SetCustom("added", []byte("text"))
		if again, err := Parse(file.Bytes()); err != nil || file.Custom("added") == nil || !bytes.Equal(again.Bytes(), file.Bytes()) {
			t.Fatalf("it does not read back: %v", err)
		}
	})
}

package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/text"
)

// TrustFlags say what a command's bundle is verified with.
func TrustFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "key", TakesFile: true, Usage: "verify the bundle with the public key in `FILE`; of several, any may have signed it"},
		&cli.BoolFlag{Name: "insecure-skip-signature", Usage: "use the bundle although nothing shows who made it"},
	}
}

// Flags returns the flags for a command that can take its input from a bundle.
func Flags() []cli.Flag {
	return append([]cli.Flag{&cli.StringFlag{Name: "bundle", TakesFile: true, Usage: "take everything from the bundle `FILE`, and nothing from the network"}}, TrustFlags()...)
}

// TrustedKeys returns the PEM of the keys that a command's flags name, or nil if they say to trust any bundle.
func TrustedKeys(cmd *cli.Command) (key []byte, _ error) {
	for _, name := range cmd.StringSlice("key") {
		one, err := size.ReadFile(name, signature.MaxKey)
		if err == nil {
			one, err = text.Decode(one)
		}
		if err == nil && !bytes.Contains(one, []byte("-----BEGIN")) {
			err = errors.New("not a public key in PEM")
		}
		if err != nil {
			return nil, fmt.Errorf("--key %s: %w", name, err)
		}
		key = append(append(key, one...), '\n')
	}
	if key == nil && !cmd.Bool("insecure-skip-signature") {
		return nil, problem.New("a bundle is used only with the key that signed it").Hint("pass --key with the public key, which must not travel in the bundle; or --insecure-skip-signature")
	}
	return key, nil
}

// OpenTrusted opens a bundle as a command's flags say, and verifies all of it.
func OpenTrusted(ctx context.Context, cmd *cli.Command, name string) (*Bundle, error) {
	key, err := TrustedKeys(cmd)
	if err != nil {
		return nil, err
	}
	b, err := Open(name, key)
	if err != nil {
		return nil, err
	}
	progress, done := ShowProgress(cmd.Root().ErrWriter, "verify")
	defer done()
	if err := b.Verify(ctx, progress); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// ShowProgress draws a bar of MiB, where a person is watching.
func ShowProgress(w io.Writer, label string) (_ Progress, done func()) {
	line := terminal.NewLine(w)
	return func(done, total int64) { line.Progress(label, int(done/int64(size.MiB)), int(total/int64(size.MiB))) }, line.Clear
}

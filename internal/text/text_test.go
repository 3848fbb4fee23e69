package text

import "testing"

func TestNoTextCommandsATerminalOrARunner(t *testing.T) {
	for written, want := range map[string]string{
		"plain :: text, std::move and ## a [b]": "plain :: text, std::move and ## a [b]",
		"::error::x":                            `\x3a:error::x`,
		"a\n \t\u00a0::stop-commands::x":        "a\n \t\u00a0" + `\x3a:stop-commands::x`,
		"a\r::error::x":                         `a\x0d::error::x`,
		"a\u2028b\u0085c\u202ed\x1b[2K":         `a\u2028b\x85c\u202ed\x1b[2K`,
		"a ##[error]b ##VSO[task.x]c":           `a \x23#[error]b \x23#VSO[task.x]c`,
		"###teamcity[x]":                        `#\x23#teamcity[x]`,
	} {
		if got := Printable(written); got != want || Printable(got) != got {
			t.Errorf("%q gives %q, want %q", written, got, want)
		}
	}
}

func TestNoLinePosesAsOurs(t *testing.T) {
	const message = "first\ndelete    Namespace prod\n\tindented\nhint: mend it"
	for name, c := range map[string][2]string{
		"OneLine":  {OneLine(message), "first delete    Namespace prod  indented hint: mend it"},
		"Quoted":   {Quoted(Quoted(message)), "first\n  | delete    Namespace prod\n\tindented\nhint: mend it"},
		"Indented": {Indented(message), "first\n  delete    Namespace prod\n\tindented\nhint: mend it"},
	} {
		if c[0] != c[1] {
			t.Errorf("%s gives %q, want %q", name, c[0], c[1])
		}
	}
}

package review

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

const hostile = `</pre></td></script><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`

func hostilePage(t *testing.T) string {
	change := func(owner, diff string) Change {
		return Change{Action: Update, DeliveredBy: owner, Diff: "--- a\n+++ b\n@@ -1,3 +1,2 @@\n same\n" + diff, id: object.ID{Kind: "ConfigMap", Name: hostile}, edit: diff}
	}
	r := &Review{
		Gaps: []Gap{{Delivery: hostile, State: Unknown, Reason: hostile}}, Assumed: []string{hostile}, Pins: []Setting{{hostile, hostile, ""}},
		Pipelines: []*Pipeline{{
			Note: hostile, Deliveries: []Delivery{{Name: "javascript:" + hostile, Updated: 2}},
			Changes: []Change{change("Application first", "-old\n-gone\n+new\n"), change("Application second", "+"+hostile+"\n")},
		}},
	}
	var page bytes.Buffer
	if err := r.HTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestAPageHasDiffsSideBySideAndTextStaysText(t *testing.T) {
	page := hostilePage(t)
	if strings.Contains(page, "<img") || strings.Count(page, "<script>") != 1 {
		t.Error(page)
	}
	for _, want := range []string{`<td class="removed">old</td><td class="added">new</td>`, `<td class="removed">gone</td><td></td>`, "<td>same</td><td>same</td>"} {
		if !strings.Contains(page, want) {
			t.Errorf("it lacks %s:\n%s", want, page)
		}
	}
}

func TestAPageInABrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("it needs chromium")
	}
	file := filepath.Join(t.TempDir(), "review.html")
	if err := os.WriteFile(file, []byte(hostilePage(t)), 0o600); err != nil {
		t.Fatal(err)
	}
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	output, err := exec.Command(browser, append(args, "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+t.TempDir(), "file://"+file+"#application%20FIRST")...).Output()
	shown := string(output)
	if err != nil || !strings.Contains(shown, "<title>Bulkhead review</title>") || strings.Contains(shown, "<img") {
		t.Fatalf("%v\n%s", err, shown)
	}
	if strings.Count(shown, `class="item change" open="">`) != 1 || strings.Count(shown, `class="item change" open="" hidden="">`) != 1 {
		t.Errorf("the filter does not leave one change of two:\n%s", shown)
	}
}

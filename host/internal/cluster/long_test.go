//go:build long

package cluster

import (
	"strings"
	"testing"
)

func TestARollbackOfTenThousandObjects(t *testing.T) {
	f, first := newFixture(t), configMaps(10_000)
	f.apply(first...)
	var second []string
	for _, document := range first[100:] {
		second = append(second, strings.Replace(document, "k: v", "k: w", 1))
	}
	f.apply(second...)
	f.rolledBack(0)
	f.wantHistory("1 succeeded, 2 succeeded, 3 succeeded")
	f.wantField("ConfigMap/c9999", "v", "data", "k")
	f.wantIdle(first...)
}

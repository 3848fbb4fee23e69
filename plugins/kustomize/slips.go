package main

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

// suspect is a YAML file that a tab, a no-break space or a Markdown fence may have spoilt.
type suspect struct {
	path string
	data []byte
	// settings says that it is a kustomization or a chart's values. Any other file may be a generator's, which need not be YAML.
	settings bool
}

func (o *overlay) noteFile(path string, data []byte) {
	if data != nil {
		o.lastRead = path
	}
	isKustomization := isKustomizationName(filepath.Base(path))
	if extension := filepath.Ext(path); (isKustomization || extension == ".yaml" || extension == ".yml") && o.actual(path) == path && renderer.MayHaveSlip(data) {
		o.suspects = append(o.suspects, suspect{path, data, isKustomization})
	}
}

// noteValues is told a chart's values, which upstream has read from the last files, and may have written anew.
func (o *overlay) noteValues(values string) {
	if last := len(o.suspects) - 1; last >= 0 && (bytes.Equal(o.suspects[last].data, []byte(values)) || strings.Contains(values, "\u00a0") || strings.Contains(values, `\_`)) {
		o.suspects[last].settings = true
	}
}

// findSlip returns the error of a spoilt file. After a failure, that may be the last of any kind that was read.
func (o *overlay) findSlip(failed bool) error {
	for i, s := range slices.Backward(o.suspects) {
		if s.settings || failed && i == len(o.suspects)-1 && s.path == o.lastRead {
			if err := renderer.CheckSlips(s.path, s.data); err != nil {
				return err
			}
		}
	}
	return nil
}

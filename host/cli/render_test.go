package cli_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestRenderScripts(t *testing.T) { testscript.Run(t, scriptParams(t, "render")) }

func TestTeamScripts(t *testing.T) { testscript.Run(t, scriptParams(t, "team")) }

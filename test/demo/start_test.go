package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

func newDemo(t *testing.T, tools ...string) demo {
	t.Helper()
	path := t.TempDir()
	for _, tool := range tools {
		require.NoError(t, os.WriteFile(filepath.Join(path, tool), []byte("#!/bin/sh\necho invalid flag: --release\nexit 2\n"), 0o700))
	}
	t.Setenv("PATH", path)
	return demo{dir: t.TempDir(), cache: t.TempDir(), basePort: harness.FreeBasePort(t), out: new(strings.Builder)}
}

func TestAMissingOrOldToolIsNamed(t *testing.T) {
	require.ErrorContains(t, newDemo(t).run(t.Context()), "the PATH has no java. The demo needs a JDK")
	require.ErrorContains(t, newDemo(t, "java").fetch(t.Context()), "the PATH has no javac and no mvn. The demo needs")
	old := newDemo(t, "java", "javac", "mvn")
	require.ErrorContains(t, old.fetch(t.Context()), "Java cannot compile for release 17")
	require.NoDirExists(t, old.built(), "the next run would take it for whole")
}

func TestABusyPortIsNamedBeforeAnythingIsFetched(t *testing.T) {
	d := newDemo(t, "java")
	taken, err := net.Listen("tcp", d.address(0))
	require.NoError(t, err)
	defer taken.Close()
	require.ErrorContains(t, d.run(t.Context()), d.address(0)+" is in use; stop what is running there, or choose another --base-port, as in: make demo")
}

func TestOnlyTheDemosOwnIdleDirectoryIsEmptied(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "notes")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := claim(dir)
	require.ErrorContains(t, err, "not the demo's")

	require.NoError(t, os.Remove(file))
	release, err := claim(dir)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err = claim(dir)
	require.ErrorContains(t, err, "another demo is running")
	require.FileExists(t, file)

	release()
	release, err = claim(dir)
	require.NoError(t, err)
	defer release()
	require.NoFileExists(t, file)
}

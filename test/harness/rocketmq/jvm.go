// Package rocketmq runs RocketMQ's released servers for tests. They listen on every
// interface, so a test that uses it starts through ../run.sh and calls [harness.CheckIsolation].
package rocketmq

import (
	"crypto/tls"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// JVM is how the programs of one release are run.
type JVM struct {
	ClassPath string
	Flags     []string
	// TLS is how tests reach its servers, or nil if they take plain connections.
	TLS *tls.Config
}

// Command returns the command for a main class whose files all stay under home.
func (j JVM) Command(home string, args ...string) (*exec.Cmd, error) {
	if err := os.MkdirAll(filepath.Join(home, "conf"), 0o700); err != nil {
		return nil, err
	}
	// The 4.x programs refuse to start without these. The 5.x ones log as their jars say.
	for _, name := range []string{"namesrv", "broker", "tools"} {
		config := []byte(`<configuration><root level="OFF"/></configuration>`)
		if err := os.WriteFile(filepath.Join(home, "conf", "logback_"+name+".xml"), config, 0o600); err != nil {
			return nil, err
		}
	}
	places := []string{"-Duser.home=" + home, "-Drocketmq.home.dir=" + home, "-cp", j.ClassPath}
	cmd := exec.Command("java", slices.Concat(j.Flags, places, args)...)
	cmd.Dir = home
	return cmd, nil
}

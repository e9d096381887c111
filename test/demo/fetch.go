package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	rocketMQVersion = "5.5.0"
	toolAdvice      = "The demo needs a JDK, 17 or later, and Maven. On Debian or Ubuntu: apt install default-jdk-headless maven. On macOS: brew install maven"
)

//go:embed java
var sources embed.FS

func checkTools(names ...string) error {
	var missing []string
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the PATH has no %s. %s", strings.Join(missing, " and no "), toolAdvice)
	}
	return nil
}

// built is the folder with the jars and classes. It is named for what they are made from.
func (d demo) built() string {
	digest := sha256.New()
	names, _ := fs.Glob(sources, "java/*") // Neither can fail on embedded files.
	for _, name := range names {
		data, _ := sources.ReadFile(name)
		digest.Write(data)
	}
	return filepath.Join(d.cache, fmt.Sprintf("%s-%x", rocketMQVersion, digest.Sum(nil)[:4]))
}

func (d demo) classPath() string {
	return filepath.Join(d.built(), "classes") + string(filepath.ListSeparator) + filepath.Join(d.built(), "lib", "*")
}

// fetch works in a folder of its own, so that an interrupted run leaves nothing half done.
func (d demo) fetch(ctx context.Context) error {
	if _, err := os.Stat(d.built()); err == nil {
		return nil
	}
	if err := checkTools("java", "javac", "mvn"); err != nil {
		return err
	}
	if err := os.MkdirAll(d.cache, 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(d.cache, "fetching-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, sources); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "Fetching RocketMQ %s with Maven, about 100 MB...\n", rocketMQVersion)
	for _, step := range []struct {
		failure string
		command []string
	}{
		{"Java cannot compile for release 17. " + toolAdvice, []string{"javac", "--release", "17", "--version"}},
		{"Maven could not fetch RocketMQ", []string{
			"mvn", "--batch-mode", "--quiet", "--file", "java/pom.xml", "-Drocketmq.version=" + rocketMQVersion, "-DoutputDirectory=../lib", "dependency:copy-dependencies",
		}},
		{"the applications could not be compiled", []string{"javac", "--release", "17", "-proc:none", "-cp", "lib/*", "-d", "classes", "java/Shop.java", "java/UnreplicatedHAService.java"}},
	} {
		cmd := exec.CommandContext(ctx, step.command[0], step.command[1:]...)
		cmd.Dir = work
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%.2000s", step.failure, err, bytes.TrimSpace(output))
		}
	}
	// RocketMQ's own service loader reads "service", where Java's reads "services".
	services := filepath.Join(work, "classes", "META-INF", "service")
	if err := os.MkdirAll(services, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(services, "org.apache.rocketmq.store.ha.HAService"), []byte("UnreplicatedHAService\n"), 0o644); err != nil {
		return err
	}
	return os.Rename(work, d.built())
}

//go:build interop

package main

import (
	"fmt"
	"strings"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// applications are the producers and consumers of numbered messages, as in ../java/Applications.java.
type applications struct {
	started sync.Map // instance name to application
}

type application interface {
	run(verb string, args []string) (string, error)
}

type settings map[string]string

func (s settings) nameServers() []string { return strings.Split(s["nameServer"], ";") }

// credentials reads the setting account=KEY:SECRET.
func (s settings) credentials() primitive.Credentials {
	key, secret, _ := strings.Cut(s["account"], ":")
	return primitive.Credentials{AccessKey: key, SecretKey: secret}
}

func (a *applications) run(name, verb string, args []string) (string, error) {
	s := settings{"name": name}
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		s[key] = value
	}
	switch verb {
	case "produce":
		a.started.Store(name, &sender{settings: s})
		return "", nil
	case "consume":
		r, err := startReceiver(s)
		if err == nil {
			a.started.Store(name, r)
		}
		return "", err
	}
	if app, ok := a.started.Load(name); ok {
		return app.(application).run(verb, args)
	}
	return "", fmt.Errorf("%s was not started", name)
}

package ctl

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/internal/security/certs"
)

// accessFlags name files. No flag takes a secret, since other users can read a process's arguments.
type accessFlags struct{ credentialsFile, caFile string }

func (f *accessFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.credentialsFile, "credentials", os.Getenv("GANTRY_CREDENTIALS"),
		"YAML file with accessKey and secretKey; also GANTRY_CREDENTIALS, or GANTRY_ACCESS_KEY and GANTRY_SECRET_KEY")
	flags.StringVar(&f.caFile, "ca-file", os.Getenv("GANTRY_CA_FILE"), "certificate of the CA behind https:// endpoints; also GANTRY_CA_FILE")
}

func (f accessFlags) credentials() (auth.Credentials, error) {
	if f.credentialsFile != "" {
		credentials, err := auth.ReadCredentials(f.credentialsFile)
		if err != nil {
			err = fmt.Errorf("--credentials: %w", err)
		}
		return credentials, err
	}
	credentials := auth.Credentials{AccessKey: os.Getenv("GANTRY_ACCESS_KEY"), SecretKey: auth.Secret(os.Getenv("GANTRY_SECRET_KEY"))}
	if (credentials.AccessKey == "") != (credentials.SecretKey == "") {
		return credentials, errors.New("GANTRY_ACCESS_KEY and GANTRY_SECRET_KEY go together")
	}
	return credentials, nil
}

func (f accessFlags) trust() (*tls.Config, error) {
	roots, err := certs.ReadAuthorities(f.caFile)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

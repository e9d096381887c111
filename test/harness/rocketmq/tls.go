package rocketmq

import (
	"crypto/tls"
	"slices"

	"github.com/gantrymq/gantry/test/harness"
)

// ClientTLSFlags have a JVM's clients check servers against a CA, and show them a certificate.
func ClientTLSFlags(ca, own harness.Certificate) []string {
	return []string{
		"-Dtls.test.mode.enable=false", "-Dtls.client.authServer=true", "-Dtls.client.trustCertPath=" + ca.File,
		"-Dtls.client.certPath=" + own.File, "-Dtls.client.keyPath=" + own.KeyFile,
	}
}

// EnforcingTLS returns a JVM whose servers take only TLS, from clients with a certificate of the CA.
func (j JVM) EnforcingTLS(ca, own harness.Certificate) JVM {
	j.Flags = slices.Concat(j.Flags, ClientTLSFlags(ca, own), []string{
		"-Dtls.enable=true", "-Dtls.server.mode=enforcing", "-Dtls.server.certPath=" + own.File, "-Dtls.server.keyPath=" + own.KeyFile,
		"-Dtls.server.need.client.auth=require", "-Dtls.server.authClient=true", "-Dtls.server.trustCertPath=" + ca.File,
	})
	j.TLS = &tls.Config{Certificates: []tls.Certificate{own.Certificate}, InsecureSkipVerify: true}
	return j
}
